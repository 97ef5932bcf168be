#pragma once

#include <memory>

#include <arrow/type_fwd.h>

#include "ebro/error.h"
#include "ebro/export.h"

namespace EBRO_EXPORT ebro {

/// The Arrow type of a variant column: `struct<metadata: binary, value: binary>`, with the field
/// metadata by which Spark marks it.
const std::shared_ptr<arrow::DataType>& VariantType();

/// Parses each string of a utf8 array as JSON. Numbers keep all their digits, up to 38.
Result<std::shared_ptr<arrow::Array>> VariantsFromJson(const arrow::Array& texts);

/// Dates, times, UUIDs and binaries (in base64) become strings.
Result<std::shared_ptr<arrow::Array>> VariantsToJson(const arrow::Array& variants);

}  // namespace EBRO_EXPORT ebro
