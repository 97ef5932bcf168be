#pragma once

#include "protocol/table_definition.h"

namespace ebro {

/// Fails for a name that is unknown, given twice, or not that of a flat value which files store.
Result<std::vector<ColumnPath>> ResolveOrder(const TableDefinition& table,
                                             const std::vector<std::string>& names);

Result<Clustering> ResolveClustering(const TableDefinition& table,
                                     const std::vector<std::string>& names);

/// The table clustered by `names`, or if they are unset as `before` is, which may be null. Fails
/// if that cannot be.
Result<DefinitionPtr> WithClustering(const DefinitionPtr& table, const TableDefinition* before,
                                     const std::optional<std::vector<std::string>>& names);

}  // namespace ebro
