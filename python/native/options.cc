#include "options.h"

#include <arrow/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ebro/text.h"

namespace ebro::python {
namespace {

using Text = std::optional<std::string>;

Parameters ToParameters(nb::handle record) {
  Parameters parameters;
  if (const nb::object values = record.attr("parameters"); !values.is_none()) {
    const auto row = Unwrap(ImportStream(values)->Next());
    for (int i = 0; i < row->num_columns(); ++i)
      parameters[row->column_name(i)] = Unwrap(row->column(i)->GetScalar(0));
  }
  return parameters;
}

std::vector<Assignment> ToAssignments(nb::handle record) {
  std::vector<Assignment> assignments;
  for (auto& [column, value] :
       Get<std::vector<std::pair<std::string, std::string>>>(record, "assignments"))
    assignments.push_back({std::move(column), std::move(value)});
  return assignments;
}

MergeClause ToMergeClause(nb::handle record) {
  using enum MergeClause::When;
  using enum MergeClause::Action;
  static const std::map<std::string, MergeClause::When> kinds = {
      {"matched", kMatched},
      {"not_matched", kNotMatched},
      {"not_matched_by_source", kNotMatchedBySource}};
  static const std::map<std::string, MergeClause::Action> actions = {
      {"update", kUpdate}, {"delete", kDelete}, {"insert", kInsert}};
  MergeClause clause{kinds.at(Get<std::string>(record, "when")),
                     actions.at(Get<std::string>(record, "action")),
                     Get<Text>(record, "condition")};
  if (!record.attr("assignments").is_none()) clause.values = ToAssignments(record);
  return clause;
}

CredentialProvider ToCredentialProvider(nb::handle provider) {
  if (provider.is_none()) return nullptr;
  // Any thread may be the last to let go of it.
  const std::shared_ptr<nb::object> held(new nb::object(nb::borrow(provider)),
                                         [](const nb::object* object) {
                                           if (!nb::is_alive()) return;
                                           const nb::gil_scoped_acquire acquired;
                                           delete object;
                                         });
  return [held]() -> Result<Credentials> {
    if (!nb::is_alive()) return MakeError(ErrorCode::kAccessDenied, "Python has ended");
    const nb::gil_scoped_acquire acquired;
    nb::object answer;
    try {
      answer = (*held)();
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();  // For the caller to raise.
      return MakeError(ErrorCode::kCancelled, "cancelled");
    }
    if (nb::isinstance<nb::str>(answer))
      return MakeError(ErrorCode::kAccessDenied, nb::cast<std::string>(answer));
    Credentials credentials{Get<Properties>(answer, "options")};
    if (const auto micros = Get<std::optional<int64_t>>(answer, "expires_micros"))
      credentials.expires = Timestamp(std::chrono::microseconds(*micros));
    return credentials;
  };
}

}  // namespace

Filter ToFilter(nb::handle filter) {
  if (nb::isinstance<nb::bytes>(filter)) return Unwrap(DeserializeFilter(FromBytes(filter)));
  return Sql{Get<std::string>(filter, "text"), ToParameters(filter)};
}

std::optional<Filter> FilterIfAny(nb::handle filter) {
  return filter.is_none() ? std::nullopt : std::optional(ToFilter(filter));
}

std::string FromBytes(nb::handle bytes) {
  const auto checked = nb::cast<nb::bytes>(bytes);
  return {checked.c_str(), checked.size()};
}

Engine MakeEngine(nb::handle options) {
  const auto log = [](std::string_view message) {
    const nb::gil_scoped_acquire held;
    nb::module_::import_("logging").attr("getLogger")("ebro").attr("warning")("%s",
                                                                              ToText(message));
  };
  return Unwrap(Engine::Make({.threads = Get<int>(options, "threads"),
                              .memory_limit = Get<int64_t>(options, "memory_limit"),
                              .spill_directory = Get<std::string>(options, "spill_directory"),
                              .on_warning = log,
                              .on_progress = MakeProgressBar()}));
}

Connection ToConnection(nb::handle connection) {
  return {
      Get<Engine>(connection, "engine"), Get<Properties>(connection, "storage_options"),
      ToCredentialProvider(connection.attr("credentials")),
      Get<std::optional<CatalogHandle>>(connection, "catalog").value_or(CatalogHandle()).catalog};
}

AsOf ToAsOf(nb::handle as_of) {
  if (const auto version = Get<std::optional<int64_t>>(as_of, "version")) return *version;
  if (const auto time = Get<std::optional<std::string>>(as_of, "timestamp"))
    return Unwrap(ParseTime(*time));
  return Latest();
}

Query ToQuery(nb::handle query, const Interruptible& call) {
  return {FilterIfAny(query.attr("filter")), ToAsOf(query.attr("as_of")), call.token()};
}

ScanOptions ToScanOptions(nb::handle scan, const Interruptible& call) {
  return {.query = ToQuery(scan.attr("query"), call),
          .columns = Get<std::optional<std::vector<std::string>>>(scan, "columns"),
          .limit = Get<std::optional<int64_t>>(scan, "limit"),
          .batch_size = Get<int64_t>(scan, "batch_size"),
          .string_views = Get<bool>(scan, "string_views"),
          .row_ids = Get<bool>(scan, "row_ids")};
}

CommitRange ToCommitRange(nb::handle start, nb::handle end) {
  CommitRange range{.end = ToAsOf(end)};
  const AsOf first = ToAsOf(start);
  if (const auto* version = std::get_if<int64_t>(&first)) range.start = *version;
  if (const auto* time = std::get_if<Timestamp>(&first)) range.start = *time;
  return range;
}

FeedOptions ToFeedOptions(nb::handle feed, const Interruptible& call) {
  return {ToCommitRange(feed.attr("start"), feed.attr("end")), FilterIfAny(feed.attr("filter")),
          Get<std::optional<std::vector<std::string>>>(feed, "columns"),
          Get<int64_t>(feed, "batch_size"), call.token()};
}

CommitOptions ToCommitOptions(nb::handle commit) {
  CommitOptions options{.dry_run = Get<bool>(commit, "dry_run"),
                        .commit_metadata = Get<Properties>(commit, "commit_metadata"),
                        .if_version = Get<std::optional<int64_t>>(commit, "if_version")};
  if (const auto transaction =
          Get<std::optional<std::pair<std::string, int64_t>>>(commit, "app_transaction"))
    options.app_transaction = {transaction->first, transaction->second};
  return options;
}

UpdatePlan ToUpdatePlan(nb::handle update) {
  return {ToAssignments(update), FilterIfAny(update.attr("where")), ToParameters(update)};
}

MergePlan ToMergePlan(nb::handle merge) {
  MergePlan plan{.on = Get<std::string>(merge, "on"),
                 .source_alias = Get<std::string>(merge, "source_alias"),
                 .target_alias = Get<std::string>(merge, "target_alias"),
                 .parameters = ToParameters(merge),
                 .merge_schema = Get<bool>(merge, "merge_schema"),
                 .truncate_nanoseconds = Get<bool>(merge, "truncate_nanoseconds"),
                 .allow_empty = Get<bool>(merge, "allow_empty")};
  for (const nb::handle clause : merge.attr("clauses"))
    plan.clauses.push_back(ToMergeClause(clause));
  return plan;
}

KeyedMergePlan ToKeyedMergePlan(nb::handle merge) {
  return {Get<std::vector<std::string>>(merge, "keys"), Get<bool>(merge, "delete_missing"),
          Get<bool>(merge, "allow_empty"), Get<bool>(merge, "merge_schema"),
          Get<bool>(merge, "truncate_nanoseconds")};
}

ChangesPlan ToChangesPlan(nb::handle changes) {
  return {Get<std::vector<std::string>>(changes, "keys"),
          Get<std::vector<std::string>>(changes, "sequence_by"),
          FilterIfAny(changes.attr("delete_when")),
          Get<bool>(changes, "history"),
          Get<bool>(changes, "merge_schema"),
          Get<bool>(changes, "truncate_nanoseconds")};
}

OptimizePlan ToOptimizePlan(nb::handle plan) {
  return {FilterIfAny(plan.attr("filter")), Get<std::optional<int64_t>>(plan, "target_size"),
          Get<std::vector<std::string>>(plan, "z_order_by"),
          Get<std::vector<std::string>>(plan, "sort_by"), Get<bool>(plan, "full")};
}

WritePlan ToWritePlan(nb::handle write) {
  CommitOptions commit = ToCommitOptions(write.attr("commit"));
  WritePlan plan{
      .replace_where = FilterIfAny(write.attr("replace_where")),
      .dynamic_partitions = Get<bool>(write, "dynamic_partitions"),
      .partition_by = Get<std::optional<std::vector<std::string>>>(write, "partition_by"),
      .cluster_by = Get<std::optional<std::vector<std::string>>>(write, "cluster_by"),
      .table_properties = Get<Properties>(write, "table_properties"),
      .description = Get<Text>(write, "description"),
      .truncate_nanoseconds = Get<bool>(write, "truncate_nanoseconds"),
      .dry_run = commit.dry_run,
      .app_transaction = std::move(commit.app_transaction),
      .commit_metadata = std::move(commit.commit_metadata),
      .if_version = commit.if_version};
  const Status status =
      plan.SetMode(Get<std::string>(write, "mode"), Get<Text>(write, "schema_mode").value_or(""));
  if (!status.ok()) Raise(status);
  return plan;
}

FileSource ToFileSource(nb::handle files) {
  FileSource source{.format = Get<Text>(files, "format").value_or(""),
                    .rename = Get<Properties>(files, "rename"),
                    .allow_missing = Get<bool>(files, "allow_missing"),
                    .allow_empty = Get<bool>(files, "allow_empty"),
                    .encoding = Get<Text>(files, "encoding").value_or(""),
                    .delimiter = Get<std::optional<char>>(files, "delimiter"),
                    .skip_rows = Get<std::optional<int64_t>>(files, "skip_rows"),
                    .decimal = Get<std::optional<char>>(files, "decimal"),
                    .date_order = Get<Text>(files, "date_order").value_or(""),
                    .show_progress = true};
  for (const nb::handle path : files.attr("paths")) source.paths.push_back(FromBytes(path));
  const auto types = ImportSchema(files.attr("column_types"));
  for (const auto& field : types->fields()) source.column_types[field->name()] = field->type();
  return source;
}

Alteration ToAlteration(nb::handle change) {
  const auto kind = Get<std::string>(change, "kind");
  const auto target = Get<std::string>(change, "target");
  const auto value = Get<Text>(change, "value");
  const auto type = [&] { return ImportSchema(change.attr("column_type"))->field(0)->type(); };
  if (kind == "add_column") return alter::AddColumn{target, type(), value};
  if (kind == "rename_column") return alter::RenameColumn{target, value.value_or("")};
  if (kind == "drop_column") return alter::DropColumn{target};
  if (kind == "move_column") return alter::MoveColumn{target, value};
  if (kind == "widen_column") return alter::WidenColumn{target, type()};
  if (kind == "set_comment") return alter::SetComment{target, value};
  if (kind == "set_nullable") return alter::SetNullable{target, value == "true"};
  if (kind == "set_default") return alter::SetDefault{target, value};
  if (kind == "add_constraint") return alter::AddConstraint{target, value.value_or("")};
  if (kind == "drop_constraint") return alter::DropConstraint{target};
  if (kind == "set_properties") return alter::SetProperties{Get<Properties>(change, "properties")};
  if (kind == "unset_property") return alter::UnsetProperties{{target}};
  if (kind == "add_feature") return alter::AddFeature{target};
  if (kind == "cluster_by")
    return alter::ClusterBy{Get<std::vector<std::string>>(change, "columns")};
  if (kind == "set_domain") return alter::SetDomainMetadata{target, value};
  Raise(MakeError(ErrorCode::kInternal, "there is no alteration " + kind));
}

}  // namespace ebro::python
