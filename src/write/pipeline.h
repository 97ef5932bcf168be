#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <vector>

#include "base/arrays.h"
#include "base/context.h"
#include "protocol/table_definition.h"

namespace ebro {

/// Rows on their way into a table. The columns follow its schema, and have its types.
struct RowsInFlight {
  arrow::ArrayVector columns;
  int64_t count;
};

/// The log cannot tell an empty partition value from null, so every stage must see null.
Result<ArrayPtr> AsStoredInPartition(const ArrayPtr& values);

/// Takes the caller's batches to rows that the table may hold. Features add their stages to it,
/// so a plain table pays for none.
class Pipeline {
 public:
  struct Stage {
    std::set<int> reads;  // The columns that it needs.
    std::function<Status(RowsInFlight&)> run;
  };

  Pipeline(DefinitionPtr table, SchemaPtr data, bool truncate_nanoseconds = false);

  const DefinitionPtr& table() const { return table_; }
  bool DataHas(int column) const { return sources_[column].has_value(); }

  /// Adds a stage that computes a column which the data lacks. Such stages run in the order added.
  void Fill(int column, std::set<int> reads,
            std::function<Result<ArrayPtr>(const RowsInFlight&)> compute);

  /// Adds a stage that sees the finished rows.
  void Check(Stage stage) { checks_.push_back(std::move(stage)); }

  /// The columns that stages compute, and those that they need.
  const std::set<int>& filled() const { return filled_; }
  std::set<int> ColumnsRead() const;

  /// Fails, listing every difference, if the data's schema could never fit.
  Status CheckSchema() const;

  /// One thread at a time, as stages may count.
  Result<BatchPtr> Run(const Context& context, const arrow::RecordBatch& batch) const;

  /// The rest of `Run`, for values that have their columns' types. A column that no stage needs
  /// may be left out, as a null pointer.
  Status Finish(RowsInFlight& rows) const;

 private:
  DefinitionPtr table_;
  SchemaPtr data_;
  bool truncate_nanoseconds_;
  std::vector<std::optional<int>> sources_;  // For each column of the table, its place in the data.
  std::set<int> filled_;
  std::vector<Stage> fills_;
  std::vector<Stage> checks_;
};

}  // namespace ebro
