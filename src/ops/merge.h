#pragma once

#include "ops/session.h"
#include "rows/merge_run.h"

namespace ebro {

Result<WriteReport> RunMerge(const Context& context, Session& session, const Data& source,
                             const MergePlan& plan, const CommitOptions& options);

/// A cluster changes the rows that are there, and inserts the others, in different tasks.
enum class MergePart : uint8_t { kWhole, kExistingRows, kNewRows };

Result<WriteReport> RunKeyedMerge(const Context& context, Session& session, const Data& source,
                                  const KeyedMergePlan& plan, const CommitOptions& options,
                                  MergePart part = MergePart::kWhole);

// The steps of a merge, for statements that come down to one.

/// The plan of an upsert, whose clauses are an update and an insert of all columns.
MergePlan UpsertPlan(const std::vector<std::string>& keys);

Result<std::unique_ptr<MergeSource>> ReadMergeSource(const Context& context, const Data& data,
                                                     const MergePlan& plan,
                                                     const TableDefinition& table);

/// The table's column for a name that the source has too, and whose type can be a key.
Result<int> FindKey(const TableDefinition& table, const arrow::Schema& source,
                    const std::string& name);

/// Fails if the source has a column that the table lacks, or that could never hold its values.
Status CheckUpsertable(const TableDefinition& table, const arrow::Schema& source);

/// One attempt. `table` is the snapshot's definition, or one that extends it. The plan is only for
/// the history.
Result<Outcome> MergeRows(const Context& context, const Snapshot& base, const DefinitionPtr& table,
                          const MergePlan& plan, const BoundMerge& merge, const MergeSource& source,
                          const IdentityMarks& marks, bool dry_run);

}  // namespace ebro
