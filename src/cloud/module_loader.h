#pragma once

#include <memory>
#include <string_view>

#include "base/error.h"
#include "cloud/settings.h"

namespace ebro {

/// What a module in `cloud/modules/` exports: the function that makes its implementation.
template <typename Interface>
using ModuleFactory = Result<std::unique_ptr<Interface>> (*)(const Settings&);

#define EBRO_EXPORT_MODULE_FACTORY(Interface, function)                                          \
  extern "C" [[gnu::visibility("default")]] const ModuleFactory<Interface> ebro_module_factory = \
      function

/// The address of the factory of the module `name`. The module is loaded from the directory of this
/// library on first use, and is never unloaded.
Result<const void*> LoadModuleFactory(std::string_view name);

template <typename Interface>
Result<std::unique_ptr<Interface>> MakeFromModule(std::string_view name, const Settings& settings) {
  ARROW_ASSIGN_OR_RAISE(const void* factory, LoadModuleFactory(name));
  return (*static_cast<const ModuleFactory<Interface>*>(factory))(settings);
}

}  // namespace ebro
