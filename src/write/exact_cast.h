#pragma once

#include <string>

#include "base/arrays.h"

namespace ebro {

/// Whether values of one flat Delta type can be stored as another, as long as each is unchanged.
bool MayCastExactly(const arrow::DataType& from, const arrow::DataType& to);

/// Casts flat values of any Arrow type to a Delta type. If that would change a value, the error
/// names `column` and the first such value.
Result<ArrayPtr> CastExactly(const ArrayPtr& values, const TypePtr& type,
                             const std::string& column);

}  // namespace ebro
