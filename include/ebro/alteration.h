#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <arrow/type_fwd.h>

#include "ebro/definition.h"
#include "ebro/export.h"

/// Changes to a table's definition. A `column` is a name or a dotted path, in which "element",
/// "key" and "value" lead into arrays and maps, and backticks quote a part.
namespace EBRO_EXPORT ebro {
namespace alter {

/// Adds a nullable column at the end of the table, or a field at the end of a struct.
struct AddColumn {
  std::string column;
  std::shared_ptr<arrow::DataType> type;
  std::optional<std::string> comment;
};

/// Needs column mapping.
struct RenameColumn {
  std::string column;
  std::string new_name;
};

/// Needs column mapping.
struct DropColumn {
  std::string column;
};

struct MoveColumn {
  std::string column;
  std::optional<std::string> after;  ///< A sibling's name. Unset means first.
};

/// Needs `delta.enableTypeWidening`, unless the column is void.
struct WidenColumn {
  std::string column;
  std::shared_ptr<arrow::DataType> type;
};

struct SetComment {
  std::string column;
  std::optional<std::string> comment;
};

/// NOT NULL is checked against the existing rows.
struct SetNullable {
  std::string column;
  bool nullable = true;
};

/// For later writes that leave the column out.
struct SetDefault {
  std::string column;
  std::optional<std::string> sql;
};

/// Is checked against the existing rows.
struct AddConstraint {
  std::string name;
  std::string sql;
};

struct DropConstraint {
  std::string name;
};

struct SetProperties {
  Properties properties;
};

struct UnsetProperties {
  std::vector<std::string> keys;
};

struct AddFeature {
  std::string name;
};

struct SetDomainMetadata {
  std::string domain;
  std::optional<std::string> configuration;  ///< Unset removes the domain.
};

/// Up to four columns by which `Optimize` orders the rows from now on; none to stop that.
struct ClusterBy {
  std::vector<std::string> columns;
};

}  // namespace alter
}  // namespace EBRO_EXPORT ebro

namespace EBRO_EXPORT ebro {

using Alteration = std::variant<alter::AddColumn, alter::RenameColumn, alter::DropColumn,
                                alter::MoveColumn, alter::WidenColumn, alter::SetComment,
                                alter::SetNullable, alter::SetDefault, alter::AddConstraint,
                                alter::DropConstraint, alter::SetProperties, alter::UnsetProperties,
                                alter::AddFeature, alter::SetDomainMetadata, alter::ClusterBy>;

}  // namespace EBRO_EXPORT ebro
