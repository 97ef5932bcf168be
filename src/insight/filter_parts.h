#pragma once

#include "base/error.h"
#include "ebro/filter.h"

namespace ebro {

/// The operands of a valid filter's outermost AND, each as it was written.
Result<std::vector<Filter>> SplitAtAnd(const Filter& filter);

}  // namespace ebro
