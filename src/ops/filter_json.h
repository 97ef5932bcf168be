#pragma once

#include "base/json.h"
#include "base/json_writer.h"
#include "ebro/filter.h"

// A filter with the values of its parameters, for another process.
namespace ebro {

Status WriteFilter(const Filter& filter, JsonWriter& json);
Result<Filter> ParseFilter(const Json& json);

}  // namespace ebro
