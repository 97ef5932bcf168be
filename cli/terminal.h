#pragma once

#include <string>
#include <string_view>
#include <vector>

// Text for people to read. A table's own text must never act as a terminal's control codes.
namespace ebro::cli {

/// `Printable`, but its line ends stay.
std::string PrintableLines(std::string_view text);

/// Prints "ebro: message" on standard error.
void Complain(std::string_view message) noexcept;

/// Lays rows of cells out in columns, with widths taken from the first rows that it is given.
class Grid {
 public:
  struct Column {
    std::string title;
    bool aligns_right;
    size_t width = 0;
  };

  explicit Grid(std::vector<Column> columns) : columns_(std::move(columns)) {}

  /// The first call adds the titles.
  std::string Format(const std::vector<std::vector<std::string>>& rows);

 private:
  std::string FormatRow(const std::vector<std::string>& cells) const;

  std::vector<Column> columns_;
  bool started_ = false;
};

}  // namespace ebro::cli
