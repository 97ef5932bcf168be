#pragma once

#include "datafile/column_reader.h"
#include "datafile/parquet_file.h"
#include "expr/bound.h"
#include "log/snapshot.h"
#include "protocol/row_set.h"
#include "scan/file_pruning.h"

namespace ebro {

/// What a scan reads and yields.
struct ScanPlan {
  /// Binds a filter and prunes the files, which get at least `detail`. No column is chosen yet.
  /// `definition` is the snapshot's own, or one that extends it.
  static Result<ScanPlan> Make(const Context& context, const Snapshot& snapshot,
                               const DefinitionPtr& definition, const std::optional<Filter>& filter,
                               Detail detail, const Implication& implication = nullptr);

  /// The same, for a condition that is bound.
  static Result<ScanPlan> Where(const Context& context, const Snapshot& snapshot,
                                const DefinitionPtr& definition, const Bound& condition,
                                Detail detail, const Implication& implication = nullptr);

  /// A plan for just these files, which need not be committed.
  static Result<ScanPlan> Of(const Location& location, const DefinitionPtr& definition,
                             const std::vector<DataFile>& files);

  /// Narrows a plan that has no condition yet down to the rows for which `wanted` holds.
  Status Restrict(const Context& context, const Bound& wanted,
                  const Implication& implication = nullptr);

  /// Chooses the output columns by name; all if unset.
  Status Select(const std::optional<std::vector<std::string>>& names);

  /// Adds the hidden columns of row tracking to the output. The files need `Detail::kAll`.
  Status SelectRowIds();

  /// Takes all of the options but their query.
  Status Choose(const ScanOptions& options);

  /// The output columns, and those that the residual reads.
  std::set<int> ColumnsRead() const;

  /// Those of them that are read only for the rows that the others pick.
  std::set<int> LateColumns() const;

  SchemaPtr OutputSchema() const;

  Location location;
  DefinitionPtr table;
  FileList files;
  /// Where the files are from, if from one.
  SnapshotPtr snapshot;
  /// What partition values have not settled, and rows must still be tested for.
  std::optional<Bound> residual;
  std::vector<int> columns;
  /// Those by which the caller picks rows, if it does.
  std::optional<std::set<int>> picking_columns;
  /// One row for each column that has the same value throughout, whatever the files hold.
  std::map<int, ArrayPtr> constants;
  /// The rows of a file to leave out beside those that it has masked. Thread-safe.
  std::function<Result<RowSet>(const DataFile&, int64_t file_rows)> also_hidden;
  /// The memory for each of some rows of a file that the caller will add to them. Thread-safe.
  std::function<double(const DataFile&, RowRange)> extra_row_bytes;
  /// What keeps files that are not committed in being.
  std::vector<std::shared_ptr<const void>> owners;
  StringLayout layout = StringLayout::kOffsets;
  int64_t limit = INT64_MAX;
  int64_t batch_size = INT64_MAX;
};

/// The table with the two hidden columns in which files store row ids and commit versions; the
/// table itself unless row tracking is enabled.
Result<DefinitionPtr> WithRowIds(const DefinitionPtr& table);

Status CheckBatchSize(int64_t batch_size);
Status CheckSizes(const ScanOptions& options);

Result<FilePtr> OpenDataFile(const Location& table, const DataFile& file);

}  // namespace ebro
