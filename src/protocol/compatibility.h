#pragma once

#include "protocol/table_definition.h"

namespace ebro {

enum class Renames : uint8_t { kAllowed, kRefused };

/// Whether the values of files that were written under `then` are all there, unchanged, when they
/// are read under `table`.
bool ReadsAs(const TableDefinition& then, const TableDefinition& table,
             Renames renames = Renames::kAllowed);

}  // namespace ebro
