#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "expr/bound.h"

// One test of statistics for every kind of container: files, row groups and pages.
namespace ebro {

/// What is known of one column in each container.
struct Bounds {
  /// Knows nothing.
  explicit Bounds(int64_t containers)
      : may_be_null(containers, true), may_be_set(containers, true) {}

  /// In the column's type; unset, or null for a container, where unknown. They need not be tight.
  /// A float's bounds are taken to ignore NaN, as most writers' do.
  ArrayPtr min;
  ArrayPtr max;
  std::vector<bool> may_be_null;
  std::vector<bool> may_be_set;
};

struct Containers {
  int64_t count;
  std::function<Result<Bounds>(const ColumnPath&)> bounds;
  /// Columns that have one value in each container, in the order of the schema; null for others.
  arrow::ArrayVector constants;
  /// If set, unmarks containers in which a column has none of some values, which are not null.
  std::function<Status(const ColumnPath&, const ArrayPtr& values, std::vector<bool>& marks)>
      rule_out;
};

/// Of two flat arrays of one type. Unordered if either value is unknown or NaN.
std::partial_ordering CompareValues(const ArrayPtr& a, int64_t i, const arrow::Array& b, int64_t j);

/// The containers in which `condition` may be true for some row.
Result<RowList> MayMatch(const Bound& condition, const Containers& containers);

/// The containers in which `condition` is known to be true for every row.
Result<RowList> MustMatch(const Bound& condition, const Containers& containers);

}  // namespace ebro
