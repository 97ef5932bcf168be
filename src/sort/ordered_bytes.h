#pragma once

#include <string_view>

#include "base/arrays.h"

namespace ebro {

using KeyArray = arrow::LargeBinaryArray;

/// One key for each row of some columns of a table's types. Keys sort as Spark
/// sorts the rows, with null first and NaN last, and are equal only if the values are.
std::shared_ptr<KeyArray> OrderedBytes(const arrow::ArrayVector& columns, int64_t rows);

/// The first eight bytes of a key, as a number that keeps their order.
uint64_t HeadOf(std::string_view key);

}  // namespace ebro
