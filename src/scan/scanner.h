#pragma once

#include <cstdint>
#include <memory>

#include "scan/scan_plan.h"

namespace ebro {

/// Streams a plan's rows in the order of its files, decoding ahead on the engine's threads.
std::shared_ptr<arrow::RecordBatchReader> MakeScanner(Context context, ScanPlan plan);

/// The same for one or more plans in turn. The first has the schema, the limit and the batch size.
std::shared_ptr<arrow::RecordBatchReader> MakeScanner(Context context, std::vector<ScanPlan> plans);

/// Counts a plan's rows, from the log for each file where that is exact. Needs `Detail::kStats`.
Result<int64_t> CountRows(const Context& context, ScanPlan plan);

}  // namespace ebro
