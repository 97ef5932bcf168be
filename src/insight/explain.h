#pragma once

#include "ebro/filter.h"
#include "ebro/insight.h"
#include "log/snapshot.h"

namespace ebro {

/// Prunes as a scan does, but one part of the filter at a time.
Result<Explanation> ExplainScan(const Context& context, const Snapshot& snapshot,
                                const std::optional<Filter>& filter);

}  // namespace ebro
