#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>

#include <arrow/compute/expression.h>
#include <arrow/type_fwd.h>

#include "ebro/error.h"
#include "ebro/export.h"

namespace EBRO_EXPORT ebro {

/// Values for `:name` in SQL. They are bound as typed values and never become part of the text.
/// Inside `IN (...)`, a list stands for its elements.
using Parameters = std::map<std::string, std::shared_ptr<arrow::Scalar>>;

/// Text in Spark SQL, such as `{"price > :least", {{"least", arrow::MakeScalar(10)}}}`.
struct Sql {
  std::string text;
  Parameters parameters;
};

/// A condition on rows. Either form has Spark's meaning; a row passes when the result is true.
using Filter = std::variant<Sql, arrow::compute::Expression>;

/// A filter from an Arrow expression in Arrow's own serialisation, as PyArrow pickles it.
Result<Filter> DeserializeFilter(std::string bytes);

}  // namespace EBRO_EXPORT ebro
