#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <arrow/type_fwd.h>

#include "ebro/alteration.h"
#include "ebro/definition.h"
#include "ebro/error.h"
#include "ebro/export.h"
#include "ebro/files.h"
#include "ebro/insight.h"
#include "ebro/options.h"
#include "ebro/reports.h"
#include "ebro/row_changes.h"
#include "ebro/upkeep.h"
#include "ebro/write_plan.h"

namespace EBRO_EXPORT ebro {

/// One version of a table, without its rows.
struct Description {
  int64_t version = 0;
  std::shared_ptr<arrow::Schema> schema;
  Protocol protocol;
  Metadata metadata;
  std::map<std::string, std::string> domain_metadata;
  std::vector<std::string> clustering_columns;
};

/// A Parquet file that another engine has written into a table's directory.
struct WrittenFile {
  std::string path;  ///< From the table's root.
  /// By column, spelt as the protocol says. Unset is null.
  std::map<std::string, std::optional<std::string>> partition_values;
  /// As JSON, as the log has them. By default they are taken from the footer.
  std::optional<std::string> statistics;
};

/// The rows of a write: a stream, which is read once, or files.
using Data = std::variant<std::reference_wrapper<arrow::RecordBatchReader>, FileSource>;

/// Writes all of `data` in one commit, or nothing. The same commit creates a missing table.
Result<WriteReport> Write(const std::string& path, const Data& data, const WritePlan& plan = {},
                          const Connection& connection = {}, const StopToken& stop = {});

/// Makes a table of a directory of Parquet files, which stay as they are. Directories such as
/// `day=2026-01-01` become partitions.
Result<NewTableReport> Convert(const std::string& path, const ConvertPlan& plan = {},
                               const Connection& connection = {}, const StopToken& stop = {});

/// A new reader of the very rows that one from `Scan` or `ScanChanges` yields, from the first on.
/// Null for any other reader.
std::shared_ptr<arrow::RecordBatchReader> ScanAgain(const arrow::RecordBatchReader& reader);

/// The reads and statements that a table and a transaction on it both have. Thread-safe; copies
/// share their state. No call throws.
class TableHandle {
 public:
  /// The table's absolute path or URI.
  const std::string& location() const;

  const Engine& engine() const;

  Result<Description> Describe(const StopToken& stop = {}) const;

  /// Streams rows in bounded memory. The reader sees one version and may outlive the handle.
  Result<std::shared_ptr<arrow::RecordBatchReader>> Scan(const ScanOptions& options = {}) const;

  /// Reads rows into memory.
  Result<std::shared_ptr<arrow::Table>> Read(ScanOptions options = {}) const;

  /// Counts rows, from the log alone where that is exact.
  Result<int64_t> Count(const Query& query = {}) const;

  /// The locations of the data files that may hold matching rows.
  Result<std::shared_ptr<arrow::LargeStringArray>> Files(const Query& query = {}) const;

  /// Each of these statements changes all that it should, or nothing. One that changes nothing
  /// commits nothing, unless it carries an application transaction.

  /// Never creates a table.
  Result<WriteReport> Write(const Data& data, const WritePlan& plan = {},
                            const StopToken& stop = {}) const;

  Result<WriteReport> Delete(const Filter& where, const CommitOptions& options = {},
                             const StopToken& stop = {}) const;

  Result<WriteReport> Update(const UpdatePlan& plan, const CommitOptions& options = {},
                             const StopToken& stop = {}) const;

  Result<WriteReport> Merge(const Data& source, const MergePlan& plan,
                            const CommitOptions& options = {}, const StopToken& stop = {}) const;

  Result<WriteReport> MergeKeyed(const Data& source, const KeyedMergePlan& plan,
                                 const CommitOptions& options = {},
                                 const StopToken& stop = {}) const;

  Result<WriteReport> ApplyChanges(const Data& events, const ChangesPlan& plan,
                                   const CommitOptions& options = {},
                                   const StopToken& stop = {}) const;

 protected:
  class EBRO_HIDDEN State;

  explicit TableHandle(std::shared_ptr<State> state) : state_(std::move(state)) {}

  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

/// Reads and statements on one version of a table. Each sees the changes of those before it, and
/// others see none until `Commit`. Without that, they are rolled back when the last copy goes.
class Transaction : public TableHandle {
 public:
  /// Fails with `kConflict` if another writer has since changed rows that the transaction read or
  /// looked for. Either way the transaction ends.
  Result<WriteReport> Commit(const StopToken& stop = {}) const;

  void Rollback() const;

 private:
  friend class DeltaTable;

  explicit Transaction(std::shared_ptr<State> state) : TableHandle(std::move(state)) {}
};

/// A handle on a Delta table. Unless it is pinned, every call first reads any new commits.
/// Each statement is a commit, and runs again if another writer gets in its way.
///
///   ARROW_ASSIGN_OR_RAISE(auto orders, ebro::DeltaTable::Open("/data/orders"));
///   ARROW_ASSIGN_OR_RAISE(auto rows, orders.Read({.query = {.filter = ebro::Sql{"id < 10"}}}));
class DeltaTable : public TableHandle {
 public:
  /// `path` is a local path or a URI.
  static Result<DeltaTable> Open(const std::string& path, const OpenOptions& options = {});

  /// Creates a table without rows. Fails if one exists, unless the mode is `kIgnore`.
  static Result<DeltaTable> Create(const std::string& path,
                                   const std::shared_ptr<arrow::Schema>& schema,
                                   WritePlan plan = {}, const Connection& connection = {},
                                   const StopToken& stop = {});

  /// A handle that stays on the version which this one sees now.
  Result<DeltaTable> Pin(const StopToken& stop = {}) const;

  /// The commits that the log still holds, newest first.
  Result<std::vector<HistoryEntry>> History(std::optional<int64_t> limit = {},
                                            const StopToken& stop = {}) const;

  /// Streams the change data feed, oldest commit first. It must be on throughout the range.
  Result<std::shared_ptr<arrow::RecordBatchReader>> ScanChanges(
      const FeedOptions& options = {}) const;

  /// The locations of the files that some commits added, apart from those that only moved rows.
  Result<std::vector<std::string>> AddedFiles(const CommitRange& range,
                                              const StopToken& stop = {}) const;

  /// For an engine that reads Parquet itself: a row for each file that may hold matching rows, with
  /// its `path`, `size`, `partition_values`, and the positions of its `masked_rows`.
  Result<std::shared_ptr<arrow::RecordBatchReader>> ListFiles(const Query& query = {}) const;

  /// Appends files that such an engine wrote. It refuses a table with rules for its rows other than
  /// NOT NULL columns, which it checks.
  Result<WriteReport> CommitFiles(const std::vector<WrittenFile>& files,
                                  const CommitOptions& options = {},
                                  const StopToken& stop = {}) const;

  /// Starts a transaction on the latest version. If its application transaction is a replay, every
  /// statement in it is skipped.
  Result<Transaction> Begin(const CommitOptions& options = {}, const StopToken& stop = {}) const;

  /// Changes the definition in one commit: all of `alterations` in order, or none.
  Result<WriteReport> Alter(const std::vector<Alteration>& alterations,
                            std::optional<int64_t> if_version = {},
                            const StopToken& stop = {}) const;

  /// Writes a checkpoint of the latest version, and returns that version.
  Result<int64_t> Checkpoint(const StopToken& stop = {}) const;

  /// Rewrites files for quicker reading, without their masked rows. No row changes, and a second
  /// run does nothing.
  Result<OptimizeReport> Optimize(const OptimizePlan& plan = {}, const CommitOptions& options = {},
                                  const StopToken& stop = {}) const;

  /// Rewrites the files that still store masked rows, dropped columns or narrower types.
  Result<OptimizeReport> Purge(const std::optional<Filter>& filter = {},
                               const CommitOptions& options = {}, const StopToken& stop = {}) const;

  /// Deletes the files that no version within the retention needs.
  Result<VacuumReport> Vacuum(const VacuumPlan& plan = {}, const StopToken& stop = {}) const;

  /// Deletes the log's expired commits and checkpoints, as happens after each checkpoint.
  Result<CleanLogReport> CleanLog(const Retention& retention = {}, bool dry_run = false,
                                  const StopToken& stop = {}) const;

  /// Sums some commits up in one file, which readers take in their place. By default, those after
  /// the last checkpoint.
  Result<CompactLogReport> CompactLog(std::optional<int64_t> first_version = {},
                                      std::optional<int64_t> last_version = {},
                                      bool dry_run = false, const StopToken& stop = {}) const;

  /// Takes a feature out of the files and the protocol, so that clients without it can use the
  /// table. That takes several commits; if it is cut short, run it again.
  Result<DropFeatureReport> DropFeature(const std::string& name, bool dry_run = false,
                                        const StopToken& stop = {}) const;

  /// Commits the rows, definition and application transactions of an earlier version. Fails with
  /// `kConflict` if another writer commits meanwhile.
  Result<RestoreReport> Restore(const AsOf& as_of, const CommitOptions& options = {},
                                const StopToken& stop = {}) const;

  /// Undoes one commit, and keeps the later ones. Fails with `kConflict` if they build on it.
  Result<RestoreReport> Revert(int64_t version, const CommitOptions& options = {},
                               const StopToken& stop = {}) const;

  /// Makes a new table of one version of this one.
  Result<NewTableReport> Clone(const std::string& path, const ClonePlan& plan = {},
                               const StopToken& stop = {}) const;

  /// Compares two versions, in bounded memory and without the change data feed.
  Result<ebro::Diff> Diff(const DiffPlan& plan, const StopToken& stop = {}) const;

  /// Reads statistics and footers, and no rows.
  Result<Explanation> Explain(const Query& query) const;

  Result<Health> Doctor(const StopToken& stop = {}) const;

  /// Checks the log, checksums, files and deletion vectors against each other.
  Result<Verification> Verify(const VerifyPlan& plan = {}, const StopToken& stop = {}) const;

 private:
  friend class DeltaSink;
  friend class DeltaSource;
  friend class TableJobs;

  friend Result<WriteReport> ebro::Write(const std::string& path, const Data& data,
                                         const WritePlan& plan, const Connection& connection,
                                         const StopToken& stop);

  friend Result<NewTableReport> ebro::Convert(const std::string& path, const ConvertPlan& plan,
                                              const Connection& connection, const StopToken& stop);

  explicit DeltaTable(std::shared_ptr<State> state) : TableHandle(std::move(state)) {}
};

}  // namespace EBRO_EXPORT ebro
