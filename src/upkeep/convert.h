#pragma once

#include "ops/session.h"

namespace ebro {

Result<NewTableReport> RunConvert(const Context& context, TableLog& log, const ConvertPlan& plan);

}  // namespace ebro
