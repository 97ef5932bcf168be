#pragma once

#include "expr/bound.h"

namespace ebro {

/// Joins the operands of an OR that each hold a column to a range, such as `a = 1 AND b = 2`, if
/// there are many. Each is then tried only on the rows in its range, and not on all.
Result<std::vector<Bound>> JoinRangedAlternatives(std::vector<Bound> alternatives);

}  // namespace ebro
