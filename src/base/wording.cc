#include "base/wording.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include <fmt/format.h>

namespace ebro {

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1024) return Counted(bytes, "byte");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  const int unit = ((std::bit_width(static_cast<uint64_t>(bytes)) - 1) / 10) - 1;
  const double size = std::ldexp(static_cast<double>(bytes), -10 * (unit + 1));
  return fmt::format("{:.{}g} {}", size, size < 999.5 ? 3 : 4, kUnits.at(unit));
}

std::string Printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    utf8proc_int32_t character = -1;
    const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                       std::ssize(text), &character);
    const std::string_view bytes = text.substr(0, std::max<int64_t>(size, 1));
    if (character == '\n') {
      shown += "\\n";
    } else if (size <= 0 || utf8proc_category(character) == UTF8PROC_CATEGORY_CC) {
      shown += fmt::format("\\x{:02x}", static_cast<uint8_t>(bytes.back()));
    } else if ((character >= 0x202A && character <= 0x202E) ||
               (character >= 0x2066 && character <= 0x2069)) {
      shown += fmt::format("\\u{:04x}", character);
    } else {
      shown += bytes;
    }
    text.remove_prefix(bytes.size());
  }
  return shown;
}

std::string Counted(int64_t count, std::string_view one, std::string_view many) {
  const auto number = fmt::group_digits(count);
  if (count != 1 && !many.empty()) return fmt::format("{} {}", number, many);
  return fmt::format("{} {}{}", number, one, count == 1 ? "" : "s");
}

}  // namespace ebro
