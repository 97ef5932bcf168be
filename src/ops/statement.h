#pragma once

#include "ebro/table.h"
#include "log/snapshot.h"
#include "txn/change_set.h"

// What every statement that changes a table has in common.
namespace ebro {

/// What a statement comes to on one version of a table.
struct Outcome {
  ChangeSet changes;
  ReadSet reads;
  WriteReport report;
};

Status CheckCommitOptions(const CommitOptions& options);

/// Fails unless there is a table, and Ebro can write to it.
Status CheckChangeable(const Snapshot* base);

/// Adds what differs from `base`: the protocol and clustering of `table`, and `metadata`.
void Redefine(const Snapshot* base, const TableDefinition& table, const Metadata& metadata,
              ChangeSet& changes);

/// A condition for the history: its text, without the values of parameters.
std::string FilterText(const Filter& filter);

/// The same as a JSON list, which is empty for none.
std::string PredicateRecord(const std::optional<Filter>& where);

}  // namespace ebro
