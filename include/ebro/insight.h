#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

#include "ebro/export.h"

// The plans and reports of the calls that look into a table.
namespace EBRO_EXPORT ebro {

struct DiffPlan {
  int64_t from_version = 0;
  /// Unset means the handle's own. It may be the earlier of the two.
  std::optional<int64_t> to_version;
  /// What pairs an old row with a new one. Without keys, row ids do if both versions have them;
  /// otherwise an update shows as a delete and an insert.
  std::vector<std::string> keys;
};

struct Diff {
  /// Unset where the property is.
  struct PropertyChange {
    std::optional<std::string> before;
    std::optional<std::string> after;
  };

  int64_t from_version = 0;
  int64_t to_version = 0;
  std::vector<std::string> schema_changes;
  std::map<std::string, PropertyChange> property_changes;
  int64_t rows_inserted = 0;
  int64_t rows_updated = 0;
  int64_t rows_deleted = 0;
  int64_t files_read = 0;
  /// The columns of `to_version`, then `_change_type` as in the change data feed. An
  /// "update_preimage" is followed at once by its "update_postimage".
  std::shared_ptr<arrow::RecordBatchReader> rows;
};

/// What a scan skips, and why not more.
struct Explanation {
  /// Each level counts only within what the level before it has left.
  struct Counts {
    int64_t partitions = 0;
    int64_t files = 0;
    int64_t row_groups = 0;
    int64_t pages = 0;
  };

  /// An operand of the filter's outermost AND. What several rule out counts for the first.
  struct Part {
    std::string condition;
    Counts skipped;
    /// False if no statistics could decide it, as when there is a function round the column.
    bool can_skip = true;
    /// The files that are read, by why this part did not rule them out.
    int64_t files_matching = 0;
    int64_t files_without_statistics = 0;
    int64_t files_overlapping = 0;
    std::string why;  ///< The same, in words.
  };

  int64_t version = 0;
  Counts considered;
  Counts skipped;
  int64_t rows_to_test = 0;
  std::vector<Part> parts;
};

struct Health {
  /// The files of less than `below` bytes that are in no earlier class.
  struct SizeClass {
    std::optional<int64_t> below;
    int64_t files = 0;
  };

  struct Reader {
    std::string name;
    std::vector<std::string> lacks;  ///< The features that keep it from opening the table.
  };

  struct Finding {
    std::string problem;
    std::string command;  ///< For a POSIX shell.
  };

  int64_t version = 0;
  int64_t partitions = 0;
  int64_t files = 0;
  int64_t bytes = 0;
  int64_t rows = 0;
  int64_t masked_rows = 0;
  std::vector<SizeClass> file_sizes;
  int64_t commits = 0;
  int64_t commits_since_checkpoint = 0;
  /// For each column that orders the files: in the ranges of how many files of its partition a
  /// value lies, on average. 1 is best.
  std::map<std::string, double> overlap;
  /// What a vacuum would free.
  int64_t reclaimable_bytes = 0;
  std::vector<Reader> readers;
  std::vector<Finding> findings;
};

struct VerifyPlan {
  /// Also decode every row, and check the statistics against them.
  bool deep = false;
  /// Take the files out of the table that are missing, or whose deletion vector is.
  bool repair = false;
  /// With `repair`: only say what that would lose.
  bool dry_run = false;
};

struct Verification {
  struct Problem {
    /// "log", "checkpoint", "checksum", "missing_file", "file", "deletion_vector", "row_ids",
    /// "statistics" or "state".
    std::string kind;
    std::string file;
    std::string detail;
    bool repaired = false;
  };

  bool ok() const;

  int64_t version = 0;
  int64_t files_checked = 0;
  std::vector<Problem> problems;
  /// What a repair drops, or would. The rows are unset if the log does not count them all.
  int64_t files_lost = 0;
  std::optional<int64_t> rows_lost = 0;
};

}  // namespace EBRO_EXPORT ebro
