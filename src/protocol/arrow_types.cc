#include "protocol/arrow_types.h"

#include <set>

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include "base/json_writer.h"
#include "base/value_text.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::Type;

/// Keeps what describes the column, and drops what describes how someone else stored it.
std::shared_ptr<arrow::KeyValueMetadata> ConvertMetadata(const arrow::Field& field) {
  if (!field.metadata()) return nullptr;
  auto metadata = std::make_shared<arrow::KeyValueMetadata>();
  for (const auto& [key, value] : field.metadata()->sorted_pairs()) {
    const bool about_storage = key.starts_with("ARROW:") || key.starts_with("PARQUET:") ||
                               key.starts_with("_PL") || key.starts_with("delta.columnMapping.") ||
                               key == kTypeChangesKey || key == kIdentityMarkKey;
    if (about_storage || !IsValidUtf8(key) || !IsValidUtf8(value)) continue;
    // Arrow's metadata is all text, but the log has numbers and Booleans for these.
    const Result<Json> typed = key.starts_with("delta.identity.") ? Json::Parse(value) : Json();
    metadata->Append(key, typed.ok() && !typed->is_null() ? typed->Serialize() : JsonText(value));
  }
  return metadata;
}

Result<TypePtr> Convert(const TypePtr& type, const std::string& name, int depth);

Result<arrow::FieldVector> ConvertFields(const arrow::FieldVector& fields,
                                         const std::string& prefix, int depth) {
  arrow::FieldVector converted;
  std::set<std::string> seen;
  for (const FieldPtr& field : fields) {
    const std::string name = prefix + field->name();
    if (!seen.insert(FoldCase(field->name())).second) {
      return Error(ErrorCode::kSchemaMismatch,
                   "the column '{}' appears twice; names must differ in more than letter case",
                   name);
    }
    ARROW_ASSIGN_OR_RAISE(TypePtr type, Convert(field->type(), name, depth + 1));
    converted.push_back(
        arrow::field(field->name(), type, field->nullable(), ConvertMetadata(*field)));
  }
  return converted;
}

Result<TypePtr> ConvertNested(const TypePtr& type, const std::string& name, int depth) {
  if (IsVariant(*type)) return VariantType();
  if (type->id() == Type::STRUCT) {
    ARROW_ASSIGN_OR_RAISE(const auto fields, ConvertFields(type->fields(), name + ".", depth));
    return arrow::struct_(fields);
  }
  if (type->id() == Type::MAP) {
    const auto& map = As<arrow::MapType>(*type);
    ARROW_ASSIGN_OR_RAISE(TypePtr key, Convert(map.key_type(), name + ".key", depth + 1));
    ARROW_ASSIGN_OR_RAISE(TypePtr value, Convert(map.item_type(), name + ".value", depth + 1));
    return MapOf(key, value, map.item_field()->nullable());
  }
  ARROW_ASSIGN_OR_RAISE(TypePtr element,
                        Convert(type->field(0)->type(), name + ".element", depth + 1));
  return ListOf(element, type->field(0)->nullable());
}

Result<TypePtr> Convert(const TypePtr& type, const std::string& name, int depth) {
  if (depth > kMostSchemaDepth) {
    return Error(ErrorCode::kSchemaMismatch, "types nest more than {} deep", kMostSchemaDepth);
  }
  const auto lacking = [&](std::string_view advice) {
    return Error(ErrorCode::kSchemaMismatch,
                 "'{}' has the type {}, which Delta lacks; convert it to {}", name,
                 type->ToString(), advice);
  };
  const Type::type id = type->id();
  if (id == Type::STRUCT || arrow::is_list_like(id) || arrow::is_list_view(id)) {
    return ConvertNested(type, name, depth);
  }
  if (arrow::is_decimal(id)) {
    const auto& decimal = As<arrow::DecimalType>(*type);
    const int precision =
        std::max(decimal.precision() - std::min(decimal.scale(), 0), decimal.scale());
    if (precision > 38) return lacking("a decimal of at most 38 digits");
    return arrow::decimal128(precision, std::max(decimal.scale(), 0));
  }
  switch (id) {
    case Type::NA:
    case Type::BOOL:
    case Type::INT8:
    case Type::INT16:
    case Type::INT32:
    case Type::INT64:
    case Type::FLOAT:
    case Type::DOUBLE:
      return type;
    case Type::UINT8:
      return arrow::int16();
    case Type::UINT16:
      return arrow::int32();
    case Type::UINT32:
      return arrow::int64();
    case Type::UINT64:
      return arrow::decimal128(20, 0);
    case Type::HALF_FLOAT:
      return arrow::float32();
    case Type::STRING:
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return arrow::binary();
    case Type::DATE32:
    case Type::DATE64:
      return arrow::date32();
    case Type::TIMESTAMP:
      return As<arrow::TimestampType>(*type).timezone().empty() ? TimestampNtzType()
                                                                : TimestampType();
    case Type::DICTIONARY:
      return Convert(As<arrow::DictionaryType>(*type).value_type(), name, depth + 1);
    case Type::RUN_END_ENCODED:
      return Convert(As<arrow::RunEndEncodedType>(*type).value_type(), name, depth + 1);
    case Type::EXTENSION:
      return Convert(As<arrow::ExtensionType>(*type).storage_type(), name, depth + 1);
    case Type::TIME32:
    case Type::TIME64:
      return lacking("a string, or an integer count of microseconds since midnight");
    case Type::DURATION:
      return lacking("an integer count of microseconds");
    default:
      return lacking("a string or a struct");
  }
}

}  // namespace

Result<TypePtr> ToDeltaType(const TypePtr& type, const std::string& name) {
  return Convert(type, name, 0);
}

Result<SchemaPtr> ToDeltaSchema(const arrow::Schema& schema) {
  ARROW_RETURN_NOT_OK(CheckColumnCount(schema.num_fields()));
  ARROW_ASSIGN_OR_RAISE(auto fields, ConvertFields(schema.fields(), "", 0));
  ARROW_RETURN_NOT_OK(CheckColumnCount(fields));
  return arrow::schema(std::move(fields));
}

}  // namespace ebro
