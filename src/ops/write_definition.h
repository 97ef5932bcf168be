#pragma once

#include "base/context.h"
#include "ebro/write_plan.h"
#include "protocol/table_definition.h"

namespace ebro {

/// The definition that a plan writes for: `before`, or what its mode makes of that and the data.
Result<DefinitionPtr> DefineForWrite(const Context& context, const DefinitionPtr& before,
                                     const arrow::Schema& data, const WritePlan& plan);

}  // namespace ebro
