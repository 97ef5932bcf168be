#pragma once

#include <string>
#include <string_view>

#include <arrow/record_batch.h>

#include "ebro/error.h"

namespace ebro::cli {

/// Where and how a result is printed.
struct Output {
  /// The format that was asked for, or that the file's ending means. Otherwise a table for a
  /// terminal, and CSV for anything else.
  std::string ChosenFormat() const;

  Status Print(arrow::RecordBatchReader& rows) const;
  Status Print(std::string_view text) const;

  std::string format;
  std::string path;  // Empty for standard output.
};

}  // namespace ebro::cli
