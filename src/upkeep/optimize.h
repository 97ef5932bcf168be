#pragma once

#include "ops/session.h"

// The commits that move rows between files and change none.
namespace ebro {

Result<OptimizeReport> RunOptimize(const Context& context, Session& session,
                                   const OptimizePlan& plan, const CommitOptions& options);

Result<OptimizeReport> RunPurge(const Context& context, TableLog& log,
                                const std::optional<Filter>& filter, const CommitOptions& options);

/// Compacts after a statement that added files, if the table asks for that. A failure is only a
/// warning.
void AutoCompact(const Context& context, TableLog& log, const WriteReport& written);

}  // namespace ebro
