#include "base/json.h"
#include "base/json_writer.h"
#include "ebro/streams.h"

namespace ebro {

Result<SourceOffset> SourceOffset::Parse(std::string_view json) {
  constexpr size_t kMembers = 4;  // One that is not understood may change what the others mean.
  const Json given = Json::Parse(json).ValueOr(Json());
  const auto table_id = given["table_id"].string();
  const auto in_snapshot = given["in_snapshot"].boolean();
  const int64_t version = given["version"].integer().value_or(-1);
  const int64_t index = given["index"].integer().value_or(-1);
  if (table_id && in_snapshot && version >= 0 && version < INT64_MAX && index >= 0 &&
      given.children().size() == kMembers)
    return SourceOffset{*table_id, version, index, *in_snapshot};
  return Error(
      ErrorCode::kInvalidArgument,
      "that is not the offset of a source, which has table_id, version, index and in_snapshot");
}

std::string SourceOffset::ToJson() const {
  JsonWriter json;
  json.BeginObject()
      .Field("table_id", table_id)
      .Field("version", version)
      .Field("index", index)
      .Field("in_snapshot", in_snapshot);
  return json.EndObject().Finish();
}

}  // namespace ebro
