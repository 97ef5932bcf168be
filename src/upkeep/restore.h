#pragma once

#include "ops/session.h"

// The commits that take a table back: as a whole, or by one commit.
namespace ebro {

Result<RestoreReport> RunRestore(const Context& context, TableLog& log, const AsOf& as_of,
                                 const CommitOptions& options);

Result<RestoreReport> RunRevert(const Context& context, TableLog& log, int64_t version,
                                const CommitOptions& options);

}  // namespace ebro
