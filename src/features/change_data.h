#pragma once

#include "scan/scan_plan.h"
#include "txn/change_set.h"
#include "write/row_sink.h"

namespace ebro {

namespace change_type {
inline constexpr const char* kInsert = "insert";
inline constexpr const char* kDelete = "delete";
inline constexpr const char* kBeforeUpdate = "update_preimage";
inline constexpr const char* kAfterUpdate = "update_postimage";
}  // namespace change_type

/// Writes the change files of one statement. Not thread-safe.
class ChangeCapture {
 public:
  ChangeCapture(const Context& context, const Location& location, const TableDefinition& table);

  /// `columns` start with all of the table's.
  Status Add(const char* type, arrow::ArrayVector columns, int64_t rows);

  /// The plan is of the same table, and has no column chosen.
  Status Add(const char* type, ScanPlan rows);

  /// Without this call the files are deleted.
  Status Finish(ChangeSet& changes);

 private:
  const Context& context_;
  DefinitionPtr with_type_;
  RowSink sink_;
};

/// Joins changes that were made one on top of the other into those of one commit. Readers of the
/// feed go by a commit's change files alone, so if one part has some, all the others get them.
Result<ChangeSet> JoinChanges(const Context& context, const Location& location,
                              const DefinitionPtr& table, const std::vector<ChangeSet>& parts);

}  // namespace ebro
