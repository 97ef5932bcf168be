#pragma once

#include "ops/session.h"

namespace ebro {

Result<Verification> RunVerify(const Context& context, TableLog& log, const SnapshotPtr& snapshot,
                               const VerifyPlan& plan);

}  // namespace ebro
