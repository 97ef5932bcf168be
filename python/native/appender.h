#pragma once

#include "bridge.h"

namespace ebro::python {

void DefineAppender(nb::module_& module);

}  // namespace ebro::python
