#pragma once

#include "base/arrays.h"

namespace ebro {

/// An array of nulls, of a Delta type. Unless it is very long, it takes no memory: its buffers are
/// slices of one shared block of zeros.
Result<ArrayPtr> MakeNullArray(const TypePtr& type, int64_t length);

/// Whether an array, or a slice of one, is in that block.
bool IsSharedNullArray(const arrow::ArrayData& values);

}  // namespace ebro
