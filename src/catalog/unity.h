#pragma once

#include "ebro/catalog.h"

namespace ebro {

/// Its names are `[[catalog.]schema.]table`, and its namespaces `[catalog.]schema`.
Result<std::shared_ptr<Catalog>> OpenUnityCatalog(const std::string& url,
                                                  const CatalogOptions& options);

}  // namespace ebro
