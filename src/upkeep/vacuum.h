#pragma once

#include "ops/session.h"

namespace ebro {

Result<VacuumReport> RunVacuum(const Context& context, TableLog& log, const VacuumPlan& plan);

/// What a vacuum of `base` with the table's own retention would free, in bytes.
Result<int64_t> CountReclaimable(const Context& context, const SnapshotPtr& base);

/// The time up to which a retention lets things go. Fails if it is shorter than the table's, which
/// the property `key` sets, and is not forced.
Result<int64_t> CutoffOf(const Context& context, const Retention& retention, int64_t own_ms,
                         std::string_view key);

}  // namespace ebro
