#pragma once

#include <cstdint>
#include <functional>

#include <arrow/array/array_base.h>

#include "base/arrays.h"

namespace ebro {

/// What one Parquet leaf column holds of some rows.
struct LeafRows {
  /// The non-null values.
  ArrayPtr values;
  /// A column that is not nested has no levels here: the nulls of this array stand for them.
  ArrayPtr flat;
  std::span<const uint32_t> definition_levels;
  std::span<const uint32_t> repetition_levels;

  int64_t level_count() const { return flat ? flat->length() : std::ssize(definition_levels); }
};

/// Splits the values of a top-level field into its leaves, which `emit` gets in schema order.
Status Shred(const arrow::Field& field, const ArrayPtr& values,
             const std::function<Status(const LeafRows&)>& emit);

}  // namespace ebro
