#pragma once

#include "base/arrays.h"

namespace ebro {

/// Turns a variant as a file stores it, shredded or not, into an array of `VariantType()`.
Result<ArrayPtr> ReassembleVariants(const arrow::StructArray& stored);

}  // namespace ebro
