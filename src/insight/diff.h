#pragma once

#include "ebro/insight.h"
#include "log/snapshot.h"

namespace ebro {

Result<Diff> CompareVersions(const Context& context, const Snapshot& from, const Snapshot& to,
                             const std::vector<std::string>& keys);

}  // namespace ebro
