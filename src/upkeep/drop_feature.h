#pragma once

#include "ops/session.h"

namespace ebro {

Result<DropFeatureReport> RunDropFeature(const Context& context, TableLog& log,
                                         const std::string& name, bool dry_run);

}  // namespace ebro
