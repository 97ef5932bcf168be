#pragma once

#include "base/context.h"
#include "protocol/table_definition.h"

namespace ebro {

/// If the properties ask for column mapping, gives an id and a physical name to each field that
/// lacks them. `kept` is the table whose files stay, if any: their columns keep their names.
Status AssignColumnMapping(const Context& context, const TableDefinition* kept,
                           arrow::FieldVector& columns, Properties& properties);

}  // namespace ebro
