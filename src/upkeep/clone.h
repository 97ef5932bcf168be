#pragma once

#include "ops/session.h"

namespace ebro {

/// Makes a table at the place of `target`, where there must be none, of one version of another.
Result<NewTableReport> RunClone(const Context& context, const Snapshot& source, TableLog& target,
                                bool shallow, bool dry_run);

}  // namespace ebro
