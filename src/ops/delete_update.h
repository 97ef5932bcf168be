#pragma once

#include "ops/session.h"

// DELETE and UPDATE: one clause, for the rows that meet a condition.
namespace ebro {

Result<WriteReport> RunDelete(const Context& context, Session& session, const Filter& where,
                              const CommitOptions& options);

Result<WriteReport> RunUpdate(const Context& context, Session& session, const UpdatePlan& plan,
                              const CommitOptions& options);

/// One attempt at a delete. `table` is the snapshot's definition, or one that extends it.
Result<Outcome> DeleteRows(const Context& context, const Snapshot& base, const DefinitionPtr& table,
                           const Filter& where, bool dry_run);

}  // namespace ebro
