#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/csv/options.h>

#include "base/arrays.h"
#include "ebro/files.h"

namespace ebro {

/// How a CSV file is laid out.
struct CsvDialect {
  /// Finds the delimiter and the header in the start of a file, where the options leave them open.
  static Result<CsvDialect> Detect(std::string_view head, bool is_whole, const FileSource& source,
                                   const arrow::Schema* table);

  arrow::csv::ParseOptions parsing;
  std::vector<std::string> header;  // Trimmed.
  size_t rows_start = 0;
  /// The header has a space after each delimiter, so spaces around cells are layout.
  bool padded = false;
};

/// Where text follows a quoted cell's closing quote, which Arrow's parser would drop unremarked.
std::optional<size_t> FindStrayQuote(std::string_view text, char delimiter);

}  // namespace ebro
