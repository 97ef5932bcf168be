#pragma once

#include "bridge.h"

namespace ebro::python {

void DefineJobs(nb::module_& module);

}  // namespace ebro::python
