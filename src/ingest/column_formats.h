#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ebro/files.h"
#include "ingest/cell_reader.h"
#include "ingest/survey.h"

// From what files have shown, the table's schema and the options, to how each column is read.
namespace ebro {

/// A name in a file after the `rename` option, in the table's spelling if the table has it.
/// Letter case never matters, and nor do spaces, hyphens and underscores if nothing else matches.
std::string TableName(const std::string& name, const FileSource& source,
                      const arrow::Schema* table);

struct FormatRules {
  const FileSource& source;
  const arrow::Schema* table;  // May be null.
  bool truncate_nanoseconds;
};

struct SurveyedFile {
  std::string name;
  Survey columns;
  /// A comma is more likely than not the decimal mark, as in a file with semicolons.
  bool suggests_decimal_comma = false;
  bool is_complete = false;  // Whether every row was surveyed.
};

/// The formats of each file's columns, in which columns of the same name have the same type.
/// Unset if more rows must be surveyed to tell.
Result<std::optional<std::vector<std::vector<ColumnFormat>>>> ChooseFormats(
    const FormatRules& rules, const std::vector<SurveyedFile>& files);

}  // namespace ebro
