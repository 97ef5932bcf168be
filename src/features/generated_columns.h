#pragma once

#include <vector>

#include "scan/file_pruning.h"

namespace ebro {

/// What a condition implies for partition columns that are generated from the columns it tests.
Result<std::vector<Implied>> ImplyGeneratedPartitions(const TableDefinition& table,
                                                      const Bound& condition);

}  // namespace ebro
