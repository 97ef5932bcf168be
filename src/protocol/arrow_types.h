#pragma once

#include <string>

#include "base/arrays.h"

// From the types that callers bring to the types that a table has.
namespace ebro {

/// The Delta type that holds the values of an Arrow type. `name` is for messages.
Result<TypePtr> ToDeltaType(const TypePtr& type, const std::string& name);

/// The Delta schema for an Arrow schema. Fails for a type that Delta lacks, and for names that
/// differ only in letter case.
Result<SchemaPtr> ToDeltaSchema(const arrow::Schema& schema);

}  // namespace ebro
