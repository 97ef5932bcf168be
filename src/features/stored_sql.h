#pragma once

#include <string>
#include <string_view>

#include "expr/bound.h"
#include "write/pipeline.h"

// SQL that a table's definition holds, and that every write must obey.
namespace ebro {

/// `what` says whose SQL it is, such as "the constraint 'adult'". With `type`, the result is cast
/// to that as an assignment would, except that a number is never rounded.
Result<Bound> BindStored(const Context& context, const TableDefinition& table,
                         const std::string& sql, std::string_view what,
                         const TypePtr& type = nullptr);

/// A stage that fails on the first row for which `condition` is not true, and shows its values.
Pipeline::Stage Require(const DefinitionPtr& table, Bound condition, std::string what);

/// For a message, such as "id = 7".
std::string DescribeValue(const std::string& name, const arrow::Array& values, int64_t row);

/// A name in backticks.
std::string QuoteName(std::string_view name);

}  // namespace ebro
