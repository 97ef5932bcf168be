#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrays.h"
#include "base/json.h"
#include "base/variant.h"

// A Delta schema is held as an Arrow schema with one Arrow type for each Delta type. Each value of
// a field's metadata is the JSON text that the log holds for it.
namespace ebro {

inline constexpr std::string_view kPhysicalNameKey = "delta.columnMapping.physicalName";
inline constexpr std::string_view kColumnIdKey = "delta.columnMapping.id";
inline constexpr std::string_view kNestedIdsKey = "delta.columnMapping.nested.ids";
inline constexpr std::string_view kInvariantKey = "delta.invariants";
inline constexpr std::string_view kGenerationKey = "delta.generationExpression";
inline constexpr std::string_view kDefaultKey = "CURRENT_DEFAULT";
inline constexpr std::string_view kIdentityStartKey = "delta.identity.start";
inline constexpr std::string_view kIdentityMarkKey = "delta.identity.highWaterMark";
inline constexpr std::string_view kTypeChangesKey = "delta.typeChanges";

inline constexpr int kMostSchemaDepth = 100;

/// Fails for more columns, counting the fields within them, than a table may have.
Status CheckColumnCount(int64_t count);
Status CheckColumnCount(const arrow::FieldVector& columns);

const TypePtr& TimestampType();
const TypePtr& TimestampNtzType();

/// A struct that is not a variant.
bool IsStruct(const arrow::DataType& type);

TypePtr ListOf(TypePtr element, bool nullable);
TypePtr MapOf(TypePtr key, TypePtr value, bool value_nullable);

Result<SchemaPtr> ParseSchema(std::string_view json);
std::string SerializeSchema(const arrow::Schema& schema);

/// A flat type by its name in the log or in Spark SQL; null if there is none.
TypePtr ParseFlatType(std::string_view name);

/// The type in Spark SQL, or in Arrow's words if Delta has no such type.
std::string TypeName(const arrow::DataType& type);

/// One entry of a field's metadata; null if absent.
Json MetadataOf(const arrow::Field& field, std::string_view key);

/// The field with one entry of its metadata set to some JSON, or removed.
FieldPtr WithMetadata(const FieldPtr& field, std::string_view key,
                      const std::optional<std::string>& json);

/// The key and value of a map, the element of a list, or the fields of a struct.
arrow::FieldVector ChildrenOf(const arrow::DataType& type);

/// The field with other children, as `ChildrenOf` orders them.
FieldPtr WithChildren(const FieldPtr& field, const arrow::FieldVector& children);

/// The type as the log spells it.
std::string SerializeType(const arrow::DataType& type);

/// The schema for users: metadata strings lose their JSON quotes.
SchemaPtr WithPlainMetadata(const arrow::Schema& schema);

/// The field as rows carry it: no metadata, at any depth.
FieldPtr WithoutMetadata(const FieldPtr& field);

/// The field without NOT NULL, at any depth.
FieldPtr WithNullableFields(const FieldPtr& column);

/// Rebuilds a field from the inside out, passing it and each field within it through `change`.
FieldPtr MapFields(const FieldPtr& field, const std::function<FieldPtr(const FieldPtr&)>& change);

/// Whether it is a generated or an identity column.
bool IsComputed(const arrow::Field& field);

/// Whether any field at any depth satisfies `test`.
bool AnyField(const arrow::FieldVector& fields,
              const std::function<bool(const arrow::Field&)>& test);

/// The position of the field with this name in any letter case. An exact match wins.
std::optional<int> FindField(const arrow::FieldVector& fields, std::string_view name);

/// As `FindField`, but a missing column is an error with `code` that suggests another.
Result<int> RequireColumn(const arrow::Schema& schema, std::string_view name, ErrorCode code);

/// The fields along a path, outermost first.
arrow::FieldVector FieldsAlong(const arrow::Schema& schema, const ColumnPath& path);

/// "a, b, c", shortened if there are many.
std::string ListNames(const arrow::FieldVector& fields);

}  // namespace ebro
