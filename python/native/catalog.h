#pragma once

#include "bridge.h"

namespace ebro::python {

void DefineCatalog(nb::module_& module);

}  // namespace ebro::python
