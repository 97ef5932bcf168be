#include "ebro/write_plan.h"

#include <algorithm>

#include "ops/filter_json.h"
#include "ops/statement.h"

namespace ebro {
namespace {

constexpr auto kModeNames = std::to_array<std::string_view>(
    {"append", "overwrite", "overwrite_with_schema", "replace", "error", "ignore"});

}  // namespace

Status WritePlan::SetMode(std::string_view mode_name, std::string_view schema_mode) {
  const auto* found = std::ranges::find(kModeNames, mode_name);
  if (found == kModeNames.end())
    return BadArgument("the mode cannot be '{}'; it is append, overwrite, error or ignore",
                       mode_name);
  mode = static_cast<WriteMode>(found - kModeNames.begin());
  merge_schema = schema_mode == "merge";
  if (merge_schema || schema_mode.empty()) return Status::OK();
  if (schema_mode != "overwrite")
    return BadArgument("the schema mode cannot be '{}'; it is merge or overwrite", schema_mode);
  if (mode != WriteMode::kOverwrite)
    return BadArgument(
        "the schema mode 'overwrite' needs the mode 'overwrite', as old rows would not fit");
  mode = WriteMode::kOverwriteWithSchema;
  return Status::OK();
}

Status WritePlan::Check() const {
  if ((replace_where || dynamic_partitions) && mode != WriteMode::kOverwrite) {
    return BadArgument(
        "{} needs the mode 'overwrite', and keeps the schema that the other rows have",
        replace_where ? "replace_where" : "a dynamic partition overwrite");
  }
  if (replace_where && dynamic_partitions)
    return BadArgument("give replace_where or a dynamic partition overwrite, not both");
  if (merge_schema && mode != WriteMode::kAppend && mode != WriteMode::kOverwrite) {
    return BadArgument("the schema mode 'merge' needs the mode 'append' or 'overwrite'");
  }
  return CheckCommitOptions({dry_run, app_transaction, commit_metadata, if_version});
}

Result<std::string> WritePlan::Serialize() const {
  ARROW_RETURN_NOT_OK(Check());
  JsonWriter json;
  json.BeginObject()
      .Field("mode", kModeNames[static_cast<size_t>(mode)])
      .Field("merge_schema", merge_schema)
      .Field("dynamic_partitions", dynamic_partitions)
      .FieldIfSet("partition_by", partition_by)
      .FieldIfSet("cluster_by", cluster_by)
      .Field("table_properties", table_properties)
      .FieldIfSet("description", description)
      .Field("truncate_nanoseconds", truncate_nanoseconds)
      .Field("dry_run", dry_run)
      .Field("commit_metadata", commit_metadata)
      .FieldIfSet("if_version", if_version);
  if (app_transaction)
    json.Field("app_id", app_transaction->app_id).Field("app_version", app_transaction->version);
  if (replace_where) ARROW_RETURN_NOT_OK(WriteFilter(*replace_where, json.Key("replace_where")));
  return json.EndObject().Finish();
}

Result<WritePlan> WritePlan::Deserialize(std::string_view json) {
  const Json given = Json::Parse(json).ValueOr(Json());
  if (!given.is_object()) return BadArgument("a write plan is a JSON object");
  WritePlan plan{.dynamic_partitions = given["dynamic_partitions"].boolean() == true,
                 .table_properties = given["table_properties"].entries(),
                 .description = given["description"].string(),
                 .truncate_nanoseconds = given["truncate_nanoseconds"].boolean() == true,
                 .dry_run = given["dry_run"].boolean() == true,
                 .commit_metadata = given["commit_metadata"].entries(),
                 .if_version = given["if_version"].integer()};
  ARROW_RETURN_NOT_OK(
      plan.SetMode(given["mode"].text(), given["merge_schema"].boolean() == true ? "merge" : ""));
  if (given["partition_by"].is_array()) plan.partition_by = given["partition_by"].strings();
  if (given["cluster_by"].is_array()) plan.cluster_by = given["cluster_by"].strings();
  if (const auto app_id = given["app_id"].string())
    plan.app_transaction = {*app_id, given["app_version"].integer().value_or(0)};
  if (!given["replace_where"].is_null())
    ARROW_RETURN_NOT_OK(ParseFilter(given["replace_where"]).Value(&plan.replace_where));

  // A part that was not understood must not be dropped: it may be the one that limits the write.
  ARROW_ASSIGN_OR_RAISE(const std::string text, plan.Serialize());
  ARROW_ASSIGN_OR_RAISE(const Json understood, Json::Parse(text));
  for (const Json& part : given.children()) {
    const Json& ours = understood[part.key()];
    const bool same = part.is_object() || part.key() == "replace_where"
                          ? !ours.is_null()
                          : ours.Serialize() == part.Serialize();
    if (!same)
      return BadArgument("the plan's '{}' is not understood by this version of Ebro", part.key());
  }
  return plan;
}

}  // namespace ebro
