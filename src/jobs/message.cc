#include "jobs/message.h"

#include <absl/strings/str_split.h>

#include "protocol/features.h"

namespace ebro {

Result<Message> Message::Parse(std::string_view text, std::string_view kind) {
  const size_t end = std::min(text.find('\n'), text.size());
  Message message{Json::Parse(text.substr(0, end)).ValueOr(Json())[kind]};
  if (message.header["ebro"].string() != EBRO_VERSION) {
    return Error(ErrorCode::kInvalidArgument,
                 "that is not a {} from Ebro {}; the driver and the workers need one version", kind,
                 EBRO_VERSION);
  }
  message.lines = text.substr(std::min(end + 1, text.size()));
  for (const std::string_view line : absl::StrSplit(message.lines, '\n', absl::SkipEmpty())) {
    ARROW_ASSIGN_OR_RAISE(const Json parsed, Json::Parse(line));
    for (const Json& action : parsed.children()) {
      std::vector<DataFile>* files = action.key() == "add"      ? &message.adds
                                     : action.key() == "remove" ? &message.removes
                                     : action.key() == "cdc"    ? &message.change_files
                                                                : nullptr;
      ARROW_RETURN_NOT_OK(files != nullptr ? DataFile::Parse(action).Value(&files->emplace_back())
                                           : message.actions.Apply(action.key(), action));
    }
  }
  return message;
}

Result<Message> Message::ParseOwn(std::string_view text, std::string_view kind) const {
  ARROW_ASSIGN_OR_RAISE(Message message, Parse(text, kind));
  if (message.id() == id()) return message;
  return Error(ErrorCode::kInvalidArgument, "a {} is another job's", kind);
}

JsonWriter BeginHeader(std::string_view kind, std::string_view job_id) {
  JsonWriter json;
  json.BeginObject().Key(kind).BeginObject();
  json.Field("ebro", std::string_view(EBRO_VERSION)).Field("id", job_id);
  return json;
}

JsonWriter& EndHeader(JsonWriter& json) { return json.EndObject().EndObject().EndLine(); }

TableActions ActionsOf(const TableDefinition& table) {
  TableActions actions{table.protocol, table.metadata};
  if (Supports(table.protocol, "clustering"))
    actions.domains[kClusteringDomain] = {kClusteringDomain, SerializeClustering(table.clustering)};
  return actions;
}

}  // namespace ebro
