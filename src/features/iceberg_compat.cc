#include "features/iceberg_compat.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "features/hooks.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

constexpr std::string_view kV1 = "icebergCompatV1";
constexpr std::string_view kV2 = "icebergCompatV2";

}  // namespace

/// Fails if a table that is compatible with Iceberg would stop being so. `before` may be null.
Status CheckIcebergCompat(const TableDefinition* before, const TableDefinition& table) {
  const bool v1 = IsActive(table, kV1);
  if (!v1 && !IsActive(table, kV2)) return Status::OK();
  const auto refuse = [&](std::string_view what) {
    return Error(ErrorCode::kInvalidArgument, "{} does not allow {}", v1 ? kV1 : kV2, what);
  };
  if (v1 && IsActive(table, kV2)) return refuse(kV2);
  if (table.mapping == ColumnMapping::kNone) return refuse("a table without column mapping");
  if (v1 ? Supports(table.protocol, "deletionVectors") : IsActive(table, "deletionVectors"))
    return refuse("deletion vectors");
  std::string found;
  const auto is_foreign = [&](const arrow::Field& field) {
    const arrow::DataType& type = *field.type();
    found = fmt::format("'{}' to be {}", field.name(), TypeName(type));
    return type.id() == arrow::Type::NA || IsVariant(type) || (v1 && is_list_like(type.id()));
  };
  if (AnyField(table.schema->fields(), is_foreign)) return refuse(found);
  const auto partitioning = [](const TableDefinition& it) { return it.metadata.partition_columns; };
  if (before != nullptr && !before->partition_columns.empty() &&
      partitioning(*before) != partitioning(table)) {
    return refuse("the partition columns to change");
  }
  return Status::OK();
}

void ApplyIcebergDefaults(Properties& properties) {
  if (BooleanProperty(properties, property::kIcebergV1) ||
      BooleanProperty(properties, property::kIcebergV2)) {
    properties.emplace(property::kColumnMapping, "name");
  }
}

bool EnablesIcebergCompat(const TableDefinition& before, const TableDefinition& table) {
  return (IsActive(table, kV1) && !IsActive(before, kV1)) ||
         (IsActive(table, kV2) && !IsActive(before, kV2));
}

}  // namespace ebro
