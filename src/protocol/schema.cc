#include "protocol/schema.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/ranges.h>

#include "base/json_writer.h"
#include "base/suggest.h"
#include "base/value_text.h"

namespace ebro {
namespace {

using arrow::Type;

struct FlatType {
  std::string_view log_name;
  std::string_view sql_name;
  TypePtr type;
};

const std::vector<FlatType>& FlatTypes() {
  static const std::vector<FlatType> types = {
      {"string", "string", arrow::utf8()},
      {"long", "bigint", arrow::int64()},
      {"integer", "int", arrow::int32()},
      {"short", "smallint", arrow::int16()},
      {"byte", "tinyint", arrow::int8()},
      {"float", "float", arrow::float32()},
      {"double", "double", arrow::float64()},
      {"boolean", "boolean", arrow::boolean()},
      {"binary", "binary", arrow::binary()},
      {"date", "date", arrow::date32()},
      {"timestamp", "timestamp", TimestampType()},
      {"timestamp_ntz", "timestamp_ntz", TimestampNtzType()},
      {"void", "void", arrow::null()},
      {"variant", "variant", VariantType()},
  };
  return types;
}

const FlatType* FindFlatType(const arrow::DataType& type) {
  if (IsStruct(type)) return nullptr;
  const auto found = std::ranges::find_if(FlatTypes(), [&](const FlatType& flat) {
    return IsVariant(type) ? IsVariant(*flat.type) : flat.type->Equals(type);
  });
  return found == FlatTypes().end() ? nullptr : &*found;
}

Result<TypePtr> ParseType(const Json& json, int depth);

Result<arrow::FieldVector> ParseFields(const Json& json, int depth) {
  if (!json["fields"].is_array()) return Error(ErrorCode::kCorruptTable, "a struct has no fields");
  arrow::FieldVector fields;
  for (const Json& field : json["fields"].children()) {
    const auto name = field["name"].string();
    if (!name) return Error(ErrorCode::kCorruptTable, "a field has no name");
    ARROW_ASSIGN_OR_RAISE(TypePtr type, ParseType(field["type"], depth + 1));
    std::shared_ptr<arrow::KeyValueMetadata> metadata;
    for (const Json& entry : field["metadata"].children()) {
      if (!metadata) metadata = std::make_shared<arrow::KeyValueMetadata>();
      metadata->Append(entry.key(), entry.Serialize());
    }
    fields.push_back(
        arrow::field(*name, type, field["nullable"].boolean().value_or(true), metadata));
  }
  return fields;
}

Result<TypePtr> ParseType(const Json& json, int depth) {
  if (depth > kMostSchemaDepth) {
    return Error(ErrorCode::kUnsupportedFeature, "types nest more than {} deep", kMostSchemaDepth);
  }
  const std::string kind = json.is_object() ? json["type"].text() : json.text();
  if (kind == "struct") {
    ARROW_ASSIGN_OR_RAISE(const auto fields, ParseFields(json, depth));
    return arrow::struct_(fields);
  }
  if (kind == "array") {
    ARROW_ASSIGN_OR_RAISE(TypePtr element, ParseType(json["elementType"], depth + 1));
    return ListOf(element, json["containsNull"].boolean().value_or(true));
  }
  if (kind == "map") {
    ARROW_ASSIGN_OR_RAISE(TypePtr key, ParseType(json["keyType"], depth + 1));
    ARROW_ASSIGN_OR_RAISE(TypePtr value, ParseType(json["valueType"], depth + 1));
    return MapOf(key, value, json["valueContainsNull"].boolean().value_or(true));
  }
  if (kind == "udt") return ParseType(json["sqlType"], depth + 1);
  if (TypePtr flat = ParseFlatType(kind)) return flat;
  return Error(ErrorCode::kUnsupportedFeature, "the type '{}' is not supported", kind);
}

void WriteType(const arrow::DataType& type, JsonWriter& json) {
  if (const FlatType* flat = FindFlatType(type)) {
    json.Value(flat->log_name);
  } else if (type.id() == Type::LIST) {
    WriteType(*type.field(0)->type(), json.BeginObject().Field("type", "array").Key("elementType"));
    json.Field("containsNull", type.field(0)->nullable()).EndObject();
  } else if (type.id() == Type::MAP) {
    const auto& map = As<arrow::MapType>(type);
    WriteType(*map.key_type(), json.BeginObject().Field("type", "map").Key("keyType"));
    WriteType(*map.item_type(), json.Key("valueType"));
    json.Field("valueContainsNull", map.item_field()->nullable()).EndObject();
  } else if (type.id() == Type::STRUCT) {
    json.BeginObject().Field("type", "struct").Key("fields").BeginArray();
    for (const FieldPtr& field : type.fields()) {
      WriteType(*field->type(), json.BeginObject().Field("name", field->name()).Key("type"));
      json.Field("nullable", field->nullable()).Key("metadata").BeginObject();
      for (int64_t i = 0; field->metadata() && i < field->metadata()->size(); ++i) {
        json.Key(field->metadata()->key(i)).Raw(field->metadata()->value(i));
      }
      json.EndObject().EndObject();
    }
    json.EndArray().EndObject();
  } else {
    json.Value(TypeName(type));
  }
}

}  // namespace

const TypePtr& TimestampType() {
  static const TypePtr type = arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
  return type;
}

const TypePtr& TimestampNtzType() {
  static const TypePtr type = arrow::timestamp(arrow::TimeUnit::MICRO);
  return type;
}

bool IsStruct(const arrow::DataType& type) { return type.id() == Type::STRUCT && !IsVariant(type); }

TypePtr ListOf(TypePtr element, bool nullable) {
  return arrow::list(arrow::field("element", std::move(element), nullable));
}

TypePtr MapOf(TypePtr key, TypePtr value, bool value_nullable) {
  return arrow::map(std::move(key), arrow::field("value", std::move(value), value_nullable));
}

Status CheckColumnCount(int64_t count) {
  constexpr int kMostColumns = 32'768;
  if (count <= kMostColumns) return Status::OK();
  return Error(ErrorCode::kUnsupportedFeature, "there are more than {} columns and nested fields",
               fmt::group_digits(kMostColumns));
}

Status CheckColumnCount(const arrow::FieldVector& columns) {
  int64_t count = 0;
  AnyField(columns, [&](const arrow::Field&) { return !CheckColumnCount(++count).ok(); });
  return CheckColumnCount(count);
}

Result<SchemaPtr> ParseSchema(std::string_view json) {
  ARROW_ASSIGN_OR_RAISE(const Json document, Json::Parse(json));
  ARROW_ASSIGN_OR_RAISE(auto fields, ParseFields(document, 0));
  ARROW_RETURN_NOT_OK(CheckColumnCount(fields));
  return arrow::schema(std::move(fields));
}

std::string SerializeSchema(const arrow::Schema& schema) {
  return SerializeType(arrow::StructType(schema.fields()));
}

TypePtr ParseFlatType(std::string_view name) {
  const std::vector<std::string_view> parts =
      absl::StrSplit(name, absl::ByAnyChar("(,) "), absl::SkipEmpty());
  if (parts.empty()) return nullptr;
  if (parts[0] == "char" || parts[0] == "varchar") return arrow::utf8();
  if (parts[0] == "decimal" || parts[0] == "numeric") {
    int precision = 10;
    int scale = 0;
    const bool valid = parts.size() <= 3 &&
                       (parts.size() < 2 || absl::SimpleAtoi(parts[1], &precision)) &&
                       (parts.size() < 3 || absl::SimpleAtoi(parts[2], &scale)) && scale >= 0 &&
                       precision >= std::max(1, scale) && precision <= 38;
    return valid ? arrow::decimal128(precision, scale) : nullptr;
  }
  for (const FlatType& flat : FlatTypes()) {
    if (name == flat.log_name || name == flat.sql_name) return flat.type;
  }
  return nullptr;
}

std::string TypeName(const arrow::DataType& type) {
  if (const FlatType* flat = FindFlatType(type)) return std::string(flat->sql_name);
  switch (type.id()) {
    case Type::DECIMAL128: {
      const auto& decimal = As<arrow::DecimalType>(type);
      return fmt::format("decimal({},{})", decimal.precision(), decimal.scale());
    }
    case Type::LIST:
      return fmt::format("array<{}>", TypeName(*type.field(0)->type()));
    case Type::MAP: {
      const auto& map = As<arrow::MapType>(type);
      return fmt::format("map<{},{}>", TypeName(*map.key_type()), TypeName(*map.item_type()));
    }
    case Type::STRUCT: {
      std::vector<std::string> fields;
      for (const FieldPtr& field : type.fields()) {
        fields.push_back(fmt::format("{}:{}", field->name(), TypeName(*field->type())));
      }
      return fmt::format("struct<{}>", fmt::join(fields, ","));
    }
    default:
      return type.ToString();
  }
}

Json MetadataOf(const arrow::Field& field, std::string_view key) {
  const int index = field.metadata() ? field.metadata()->FindKey(key) : -1;
  return index < 0 ? Json() : Json::Parse(field.metadata()->value(index)).ValueOr(Json());
}

FieldPtr WithMetadata(const FieldPtr& field, std::string_view key,
                      const std::optional<std::string>& json) {
  const auto metadata =
      field->metadata() ? field->metadata()->Copy() : std::make_shared<arrow::KeyValueMetadata>();
  std::ignore = json ? metadata->Set(std::string(key), *json) : metadata->Delete(key);
  return field->WithMetadata(metadata);
}

arrow::FieldVector ChildrenOf(const arrow::DataType& type) {
  if (IsVariant(type)) return {};
  return type.id() == Type::MAP ? type.field(0)->type()->fields() : type.fields();
}

FieldPtr WithChildren(const FieldPtr& field, const arrow::FieldVector& children) {
  if (IsStruct(*field->type())) return field->WithType(arrow::struct_(children));
  if (children.empty()) return field;
  if (field->type()->id() == Type::LIST) return field->WithType(arrow::list(children[0]));
  return field->WithType(std::make_shared<arrow::MapType>(children[0], children[1]));
}

std::string SerializeType(const arrow::DataType& type) {
  JsonWriter json;
  WriteType(type, json);
  return json.Finish();
}

FieldPtr MapFields(const FieldPtr& field, const std::function<FieldPtr(const FieldPtr&)>& change) {
  arrow::FieldVector children = ChildrenOf(*field->type());
  for (FieldPtr& child : children) child = MapFields(child, change);
  return change(WithChildren(field, children));
}

SchemaPtr WithPlainMetadata(const arrow::Schema& schema) {
  arrow::FieldVector fields = schema.fields();
  for (FieldPtr& column : fields) {
    column = MapFields(column, [](const FieldPtr& field) {
      if (!field->metadata()) return field;
      const auto plain = std::make_shared<arrow::KeyValueMetadata>();
      for (const std::string& key : field->metadata()->keys()) {
        plain->Append(key, MetadataOf(*field, key).text());
      }
      return field->WithMetadata(plain);
    });
  }
  return arrow::schema(std::move(fields));
}

FieldPtr WithNullableFields(const FieldPtr& column) {
  FieldPtr changed = MapFields(column, [](const FieldPtr& field) {
    arrow::FieldVector children = ChildrenOf(*field->type());
    for (size_t i = field->type()->id() == arrow::Type::MAP ? 1 : 0; i < children.size(); ++i)
      children[i] = children[i]->WithNullable(true);
    return WithChildren(field, children);
  });
  return changed->WithNullable(true);
}

FieldPtr WithoutMetadata(const FieldPtr& field) {
  return MapFields(field, [](const FieldPtr& inner) { return inner->RemoveMetadata(); });
}

bool IsComputed(const arrow::Field& field) {
  return !MetadataOf(field, kGenerationKey).is_null() ||
         !MetadataOf(field, kIdentityStartKey).is_null();
}

bool AnyField(const arrow::FieldVector& fields,
              const std::function<bool(const arrow::Field&)>& test) {
  return std::ranges::any_of(fields, [&](const FieldPtr& field) {
    return test(*field) || AnyField(field->type()->fields(), test);
  });
}

std::optional<int> FindField(const arrow::FieldVector& fields, std::string_view name) {
  auto found = std::ranges::find(fields, name, &arrow::Field::name);
  if (found == fields.end()) {
    found = std::ranges::find(fields, FoldCase(name),
                              [](const FieldPtr& field) { return FoldCase(field->name()); });
  }
  if (found == fields.end()) return std::nullopt;
  return static_cast<int>(found - fields.begin());
}

Result<int> RequireColumn(const arrow::Schema& schema, std::string_view name, ErrorCode code) {
  if (const int exact = schema.GetFieldIndex(name); exact >= 0) return exact;
  if (const auto index = FindField(schema.fields(), name)) return *index;
  const std::string suggestion = Suggest(name, schema.field_names());
  return Error(code, "there is no column '{}'{}", name,
               suggestion.empty() ? "; the columns are " + ListNames(schema.fields()) : suggestion);
}

arrow::FieldVector FieldsAlong(const arrow::Schema& schema, const ColumnPath& path) {
  arrow::FieldVector along;
  for (const int index : path) {
    along.push_back(along.empty() ? schema.field(index) : along.back()->type()->field(index));
  }
  return along;
}

std::string ListNames(const arrow::FieldVector& fields) {
  constexpr size_t kMostNames = 30;
  std::vector<std::string_view> names;
  for (size_t i = 0; i < std::min(fields.size(), kMostNames); ++i) {
    names.emplace_back(fields[i]->name());
  }
  if (fields.size() > kMostNames) names.emplace_back("...");
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace ebro
