#pragma once

#include "ebro/insight.h"
#include "log/snapshot.h"

namespace ebro {

Result<Health> Examine(const Context& context, const SnapshotPtr& snapshot);

}  // namespace ebro
