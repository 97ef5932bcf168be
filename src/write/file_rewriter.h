#pragma once

#include "base/context.h"
#include "protocol/row_set.h"
#include "txn/staged_files.h"
#include "write/sections.h"

namespace ebro {

/// What is to become of the rows of a file.
struct FileEdit {
  DataFile file;
  int64_t file_rows = 0;
  /// Beside those that are masked.
  RowSet gone;
  std::vector<Patch> patches;
};

/// Writes files anew, with their edits made and their masked rows left out, into `staged`. Where
/// a row group loses no row, the column chunks in which no value changes are copied as they are.
/// The rows are not checked again.
Status RewriteFiles(const Context& context, const std::vector<FileEdit>& edits, const Spool& spool,
                    StagedFiles& staged);

}  // namespace ebro
