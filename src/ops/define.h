#pragma once

#include <string>
#include <vector>

#include <arrow/type.h>

#include "base/context.h"
#include "protocol/table_definition.h"

namespace ebro {

/// A definition in the making.
struct Draft {
  static Draft Of(const TableDefinition& table) { return {table.metadata, table.schema->fields()}; }

  Metadata metadata;  // Its `schema_json` is not looked at.
  arrow::FieldVector columns;
  /// Unset keeps the clustering that the table has.
  std::optional<std::vector<std::string>> cluster_by;
};

/// The partition columns in the schema's own spelling.
Result<std::vector<std::string>> ResolvePartitioning(const arrow::Schema& schema,
                                                     const std::vector<std::string>& names);

enum class OldFiles : uint8_t { kStay, kGo };

/// The one way in which a definition is made or changed. Completes a draft, checks it against
/// every feature, and raises the protocol as far as it needs. `before` is null for a new table.
Result<DefinitionPtr> Settle(const Context& context, const TableDefinition* before, Draft draft,
                             OldFiles old_files);

}  // namespace ebro
