#pragma once

#include "base/arrays.h"

namespace ebro {

/// The memory that some rows take once dictionaries, runs and views are expanded. `offset` counts
/// from the array's first row. Safe for an array that has passed only `Validate`.
int64_t GetDecodedBytes(const arrow::ArrayData& values, int64_t offset, int64_t length);
int64_t GetDecodedBytes(const arrow::RecordBatch& batch, int64_t offset, int64_t length);
int64_t GetDecodedBytes(const arrow::Array& values);

/// The memory of one row whose strings and lists are empty.
int64_t GetMinRowBytes(const arrow::DataType& type);

/// How many rows from `offset` on take about `target_bytes`: one, or no more than fit twice that.
int64_t CountRowsInBytes(const arrow::RecordBatch& batch, int64_t offset, int64_t target_bytes);

}  // namespace ebro
