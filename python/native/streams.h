#pragma once

#include "bridge.h"

namespace ebro::python {

void DefineStreams(nb::module_& module);

}  // namespace ebro::python
