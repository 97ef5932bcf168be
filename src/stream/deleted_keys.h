#pragma once

#include "ops/statement.h"
#include "scan/scan_plan.h"
#include "stream/key_identity.h"
#include "write/spool.h"

namespace ebro {

/// The deletes that a table has been told of, each as its key and its sequence. They are in a stack
/// of files whose sizes at least halve, so that a delete is rewritten only a few times.
class DeletedKeys {
 public:
  /// `types` are those of the keys and the sequence.
  static Result<std::unique_ptr<DeletedKeys>> Open(const Context& context, const Snapshot& base,
                                                   const KeyIdentity& identity,
                                                   const arrow::DataTypeVector& types);

  /// A plan for those that are stored, whose first columns are the keys and the sequence.
  Result<ScanPlan> Plan() const { return PlanOf(files_); }

  Status Add(arrow::ArrayVector columns);

  /// Has an outcome store the added ones, and conflict with any other that stores some.
  Status Record(Outcome& outcome) const;

 private:
  DeletedKeys(const Context& context, const Snapshot& base, KeyIdentity identity);

  std::string NameAt(size_t level) const { return DeletedKeysState(identity_.stored_name, level); }
  Result<ScanPlan> PlanOf(const std::vector<DataFile>& files) const;
  Status Write(const std::vector<DataFile>& absorbed, ObjectWriter& file) const;

  const Context& context_;
  const Snapshot& base_;
  const KeyIdentity identity_;
  DefinitionPtr layout_;  // Of the files, whose last column is when each delete came.
  std::vector<DataFile> files_;
  Spool spool_;
  std::vector<Spool::Ticket> added_;
};

}  // namespace ebro
