#include "cloud/module_loader.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace ebro {
namespace {

/// The loader recorded it when it loaded this binary, so a later chdir() does not matter.
Result<std::filesystem::path> GetOwnDirectory() {
  Dl_info symbol;
  link_map* binary = nullptr;
  dladdr1(reinterpret_cast<const void*>(&GetOwnDirectory), &symbol,
          reinterpret_cast<void**>(&binary), RTLD_DL_LINKMAP);
  if (*binary->l_name == '\0') return std::filesystem::read_symlink("/proc/self/exe").parent_path();
  std::array<char, PATH_MAX> directory{};
  if (dlinfo(binary, RTLD_DI_ORIGIN, directory.data()) != 0)
    return Error(ErrorCode::kInternal, "cannot find the directory of libebro: {}", dlerror());
  return std::filesystem::path(directory.data());
}

}  // namespace

Result<const void*> LoadModuleFactory(std::string_view name) {
  ARROW_ASSIGN_OR_RAISE(const std::filesystem::path directory, GetOwnDirectory());
  void* module = dlopen((directory / fmt::format("{}.so", name)).c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (const void* factory = module != nullptr ? dlsym(module, "ebro_module_factory") : nullptr)
    return factory;
  return Error(ErrorCode::kUnsupportedFeature,
               "cannot load the module {}, which must be installed beside libebro: {}", name,
               dlerror());
}

}  // namespace ebro
