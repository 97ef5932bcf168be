#pragma once

#include "bridge.h"
#include "ebro/table.h"

namespace ebro::python {

void DefineUpkeep(nb::module_& module, nb::class_<DeltaTable, TableHandle>& table);

}  // namespace ebro::python
