#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

#include "ebro/export.h"

namespace EBRO_EXPORT ebro {

/// Local files as the rows of a write. What is left unset is worked out from the files; where
/// they are ambiguous, the error names the option that settles it.
struct FileSource {
  /// Names, glob patterns, or "-" for standard input. Files may be compressed.
  std::vector<std::string> paths;
  /// "csv", "tsv", "json" (lines or an array), "parquet" or "arrow".
  std::string format;

  /// New names for columns, by their names in the files.
  std::map<std::string, std::string> rename;
  /// Accept a file that both adds columns and lacks some, or lacks some that other files have.
  bool allow_missing = false;

  /// Let files that have no rows overwrite rows of the table.
  bool allow_empty = false;

  // The rest is for text.
  /// Types for columns that the table does not have yet, in place of inferred ones.
  std::map<std::string, std::shared_ptr<arrow::DataType>> column_types;
  /// A name that iconv knows. Empty means UTF-8.
  std::string encoding;
  std::optional<char> delimiter;
  /// How many lines come before the header.
  std::optional<int64_t> skip_rows;
  /// '.' or ','.
  std::optional<char> decimal;
  /// "dmy", "mdy" or "ymd", for dates such as 03/04/2026.
  std::string date_order;

  /// Show progress on standard error, if that is a terminal.
  bool show_progress = false;
};

}  // namespace EBRO_EXPORT ebro
