#pragma once

#include "ingest/input.h"

namespace ebro {

/// The rows of a Parquet or Arrow file. The context must outlive them. Throws as libparquet does.
Result<std::shared_ptr<arrow::RecordBatchReader>> OpenColumnar(const Context& context,
                                                               const Input& input);

}  // namespace ebro
