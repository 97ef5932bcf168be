#pragma once

#include "protocol/table_definition.h"

namespace ebro {

/// Turns on the column mapping that Iceberg compatibility needs, unless a mode is chosen.
void ApplyIcebergDefaults(Properties& properties);

/// Whether a change turns on a compatibility that files written so far may not meet.
bool EnablesIcebergCompat(const TableDefinition& before, const TableDefinition& table);

}  // namespace ebro
