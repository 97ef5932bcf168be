#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/arrays.h"
#include "ebro/variant.h"

namespace ebro {

bool IsVariant(const arrow::DataType& type);

/// A non-null row of a variant array as JSON. Fails if its bytes are not a valid variant.
Result<std::string> VariantToJson(const arrow::StructArray& variants, int64_t row);

}  // namespace ebro
