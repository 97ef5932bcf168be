#include "ops/filter_json.h"

#include <absl/strings/escaping.h>
#include <arrow/buffer.h>
#include <arrow/datum.h>

#include "base/arrays.h"
#include "ebro/definition.h"

namespace ebro {
namespace {

namespace compute = arrow::compute;

Result<std::string> Pack(const compute::Expression& expression) {
  ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, compute::Serialize(expression));
  return absl::Base64Escape(std::string_view(*bytes));
}

Result<Filter> Unpack(const Json& text) {
  std::string bytes;
  if (!absl::Base64Unescape(text.text(), &bytes))
    return Error(ErrorCode::kInvalidArgument, "a serialised filter is damaged");
  return DeserializeFilter(std::move(bytes));
}

}  // namespace

Status WriteFilter(const Filter& filter, JsonWriter& json) {
  const Sql* sql = std::get_if<Sql>(&filter);
  if (sql == nullptr) {
    ARROW_ASSIGN_OR_RAISE(const std::string packed, Pack(std::get<compute::Expression>(filter)));
    json.Value(packed);
    return Status::OK();
  }
  Properties parameters;
  for (const auto& [name, value] : sql->parameters) {
    if (!value)
      return Error(ErrorCode::kInvalidArgument, "the parameter :{} is a null pointer", name);
    ARROW_ASSIGN_OR_RAISE(parameters[name], Pack(compute::literal(value)));
  }
  json.BeginObject().Field("sql", sql->text).Field("parameters", parameters).EndObject();
  return Status::OK();
}

Result<Filter> ParseFilter(const Json& json) {
  if (!json.is_object()) return Unpack(json);
  Sql sql{json["sql"].string().value_or("")};
  for (const Json& parameter : json["parameters"].children()) {
    ARROW_ASSIGN_OR_RAISE(const Filter packed, Unpack(parameter));
    const arrow::Datum* value = std::get<compute::Expression>(packed).literal();
    if (value == nullptr || !value->is_scalar())
      return Error(ErrorCode::kInvalidArgument, "a serialised filter is damaged");
    sql.parameters[parameter.key()] = value->scalar();
  }
  return sql;
}

}  // namespace ebro
