#pragma once

#include <set>

#include "ops/statement.h"
#include "write/partitioner.h"

namespace ebro {

/// Takes away the rows that a plan replaces: all, those of some partitions, or those that match.
/// `table` is the definition that the new rows are written for.
Result<Outcome> RemoveReplacedRows(const Context& context, const Snapshot& base,
                                   const WritePlan& plan, const DefinitionPtr& table,
                                   const std::set<PartitionKey>& partitions);

}  // namespace ebro
