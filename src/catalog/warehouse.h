#pragma once

#include "ebro/catalog.h"

namespace ebro {

/// A directory in Spark's layout: `table` for the namespace "default", and `namespace.db/table`.
Result<std::shared_ptr<Catalog>> OpenWarehouse(const std::string& location,
                                               const Connection& connection);

}  // namespace ebro
