#include "catalog.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ebro/catalog.h"
#include "options.h"

namespace ebro::python {
namespace {

CatalogHandle OpenCatalog(const nb::bytes& location, nb::handle connection,
                          const std::string& token, const std::string& name) {
  const CatalogOptions options{ToConnection(connection), token, name};
  return {FreedWithoutGil(Interruptible().Run(
      [&, location = FromBytes(location)] { return Catalog::Open(location, options); }))};
}

template <Status (Catalog::*kChange)(std::string_view)>
void Change(const CatalogHandle& handle, const std::string& name) {
  Interruptible().Run([&]() -> Result<bool> {
    ARROW_RETURN_NOT_OK((*handle.catalog.*kChange)(name));
    return true;
  });
}

}  // namespace

void DefineCatalog(nb::module_& module) {
  nb::class_<CatalogHandle>(module, "Catalog")
      .def_static("open", OpenCatalog)
      .def("namespaces",
           [](const CatalogHandle& it) {
             return Interruptible().Run([&] { return it.catalog->ListNamespaces(); });
           })
      .def("tables",
           [](const CatalogHandle& it, const std::string& space) {
             return Interruptible().Run([&] { return it.catalog->ListTables(space); });
           })
      .def("create_namespace", Change<&Catalog::CreateNamespace>)
      .def("drop_namespace", Change<&Catalog::DropNamespace>)
      .def("drop_table", Change<&Catalog::DropTable>);
}

}  // namespace ebro::python
