#include "terminal.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include <fmt/format.h>

#include "ebro/text.h"

namespace ebro::cli {
namespace {

struct Shown {
  std::string text;
  size_t width = 0;
};

Shown Show(std::string_view text) {
  Shown shown{Printable(text)};
  const auto* next = reinterpret_cast<const uint8_t*>(shown.text.c_str());
  for (utf8proc_int32_t character = 0; *next != 0; shown.width += utf8proc_charwidth(character))
    next += utf8proc_iterate(next, -1, &character);
  return shown;
}

}  // namespace

std::string PrintableLines(std::string_view text) {
  std::string shown;
  for (size_t end = 0; (end = text.find('\n')) != text.npos; text.remove_prefix(end + 1))
    shown += Printable(text.substr(0, end)) + '\n';
  return shown + Printable(text);
}

void Complain(std::string_view message) noexcept {
  try {
    fmt::print(stderr, "ebro: {}\n", Printable(message));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
                                     // There is nowhere left to say it.
  }
}

std::string Grid::FormatRow(const std::vector<std::string>& cells) const {
  std::string line;
  for (size_t i = 0; i < cells.size(); ++i) {
    const Shown cell = Show(cells[i]);
    const std::string padding(columns_[i].width - std::min(columns_[i].width, cell.width), ' ');
    if (i > 0) line += "  ";
    if (columns_[i].aligns_right) line += padding;
    line += cell.text;
    if (!columns_[i].aligns_right && i + 1 < cells.size()) line += padding;
  }
  return line + '\n';
}

std::string Grid::Format(const std::vector<std::vector<std::string>>& rows) {
  constexpr size_t kWidest = 60;  // A longer value is shown whole, and pushes its own row along.
  std::string text;
  if (!std::exchange(started_, true)) {
    std::vector<std::string> titles;
    std::vector<std::string> rules;
    for (size_t i = 0; i < columns_.size(); ++i) {
      size_t& width = columns_[i].width = Show(columns_[i].title).width;
      for (const auto& row : rows) width = std::max(width, std::min(kWidest, Show(row[i]).width));
      titles.push_back(columns_[i].title);
      rules.emplace_back(width, '-');
    }
    text = FormatRow(titles) + FormatRow(rules);
  }
  for (const auto& row : rows) text += FormatRow(row);
  return text;
}

}  // namespace ebro::cli
