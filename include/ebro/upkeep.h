#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

#include "ebro/export.h"
#include "ebro/options.h"
#include "ebro/reports.h"

// The plans and reports of the calls that keep a table in shape. After a dry run, a report says
// what would be done, and has the table's current version.
namespace EBRO_EXPORT ebro {

/// Without an order, small files are joined. A clustered table has an order of its own.
struct OptimizePlan {
  /// Only the files that may hold matching rows.
  std::optional<Filter> filter;
  /// In bytes. Unset means the table's `delta.targetFileSize`, or 128 MiB.
  std::optional<int64_t> target_size;
  /// Columns, or dotted paths into structs. At most one of the two lists may be given.
  std::vector<std::string> z_order_by;
  std::vector<std::string> sort_by;
  /// For a clustered table: all of its rows anew, and not only those that have come since.
  bool full = false;
};

/// A dry run leaves `files_added` and `bytes_added` at 0.
struct OptimizeReport {
  int64_t version = 0;
  int64_t files_removed = 0;
  int64_t files_added = 0;
  int64_t bytes_removed = 0;
  int64_t bytes_added = 0;
  int64_t rows_purged = 0;  ///< The masked rows that are no longer stored.
  int64_t partitions = 0;
  bool dry_run = false;
};

/// How long the past is kept.
struct Retention {
  /// Unset means as long as the table's properties say.
  std::optional<std::chrono::milliseconds> period;
  /// Allows a period that is shorter than that.
  bool force = false;
};

struct VacuumPlan {
  Retention retention;
  /// Only the files that the log names, which spares a remote store the listing.
  bool lite = false;
  /// Applies the retention to files that the log does not name as well. Otherwise those get at
  /// least seven days, as a writer may be about to commit them.
  bool assume_no_writers = false;
  bool dry_run = false;
};

struct VacuumReport {
  int64_t version = 0;
  std::vector<std::string> files;  ///< The deleted ones, relative to the table.
  int64_t bytes_freed = 0;
  int64_t directories_removed = 0;  ///< Not known to a dry run.
  bool dry_run = false;
};

struct CleanLogReport {
  int64_t earliest_version = 0;  ///< Of the commits that stay.
  int64_t files_deleted = 0;
  int64_t bytes_freed = 0;
  bool dry_run = false;
};

/// `actions` is 0 if there were not two commits to compact, or that had been done.
struct CompactLogReport {
  int64_t first_version = 0;
  int64_t last_version = 0;
  int64_t actions = 0;
  bool dry_run = false;
};

struct DropFeatureReport {
  int64_t version = 0;
  std::string feature;
  int64_t files_rewritten = 0;
  Protocol protocol;  ///< Without the feature.
  bool dry_run = false;
};

/// Of a restore or a revert. Like an overwrite's, its counts are of all the rows in the files that
/// come and go, of which some may be the same.
struct RestoreReport : WriteReport {
  /// The commits whose changes are gone, newest first.
  std::vector<HistoryEntry> discarded;
  /// The application transactions that went back, each with its version now; -1 for none.
  std::map<std::string, int64_t> app_transactions;
  bool dry_run = false;
};

struct ClonePlan {
  /// Refer to the source's files instead of copying them. The two must be in one store.
  bool shallow = false;
  AsOf as_of;
  /// How to reach the clone. Unset means as the source, if the two have one scheme.
  std::optional<Connection> connection;
  bool dry_run = false;
};

struct ConvertPlan {
  /// Types for partition columns, in place of those that their values suggest.
  std::map<std::string, std::shared_ptr<arrow::DataType>> partition_types;
  bool dry_run = false;
};

/// Of a table that a clone or a conversion has made.
struct NewTableReport {
  std::string location;
  int64_t files = 0;
  int64_t rows = 0;
  int64_t bytes = 0;
  int64_t bytes_copied = 0;
  std::vector<std::string> schema_changes;  ///< Such as "add price double".
  bool dry_run = false;
};

}  // namespace EBRO_EXPORT ebro
