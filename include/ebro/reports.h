#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ebro/definition.h"
#include "ebro/export.h"

namespace EBRO_EXPORT ebro {

struct WriteReport {
  /// The new version or, if nothing was committed, the current one; -1 if there is no table.
  int64_t version = 0;
  int64_t rows_inserted = 0;
  int64_t rows_updated = 0;
  int64_t rows_deleted = 0;
  int64_t files_added = 0;
  int64_t files_removed = 0;
  bool skipped = false;  ///< A replayed application transaction, or `kIgnore` on a table.
  std::vector<std::string> schema_changes;  ///< Such as "add price double".
  int64_t files_masked = 0;                 ///< Those that got a new deletion vector, and so stay.
};

struct HistoryEntry {
  int64_t version = 0;
  /// The time that time travel uses: the in-commit timestamp, or else the log file's.
  int64_t timestamp_ms = 0;
  std::string operation;
  Properties parameters;
  /// All that the writer recorded, as a JSON object.
  std::string commit_info;
};

}  // namespace EBRO_EXPORT ebro
