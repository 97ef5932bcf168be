#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/arrays.h"
#include "base/context.h"
#include "protocol/partition_values.h"

namespace ebro {

/// Rows put in order of their partition.
struct Grouped {
  struct Run {
    PartitionKey key;  // Two runs may share one, as null and "" do.
    int64_t offset;
    int64_t length;
  };

  BatchPtr rows;
  std::vector<Run> runs;
};

/// Groups the rows of one or more batches by some columns, and keeps their order within each group.
Result<Grouped> GroupByPartition(const Context& context, arrow::RecordBatchVector batches,
                                 const std::vector<int>& columns);

}  // namespace ebro
