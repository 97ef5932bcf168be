#pragma once

#include "scan/scan_plan.h"

namespace ebro {

/// Streams a row for each of a plan's files, as `DeltaTable::ListFiles` describes it.
std::shared_ptr<arrow::RecordBatchReader> MakeFileLister(Context context, ScanPlan plan);

}  // namespace ebro
