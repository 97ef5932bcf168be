#include "arguments.h"

#include <charconv>

#include <arrow/scalar.h>
#include <fmt/format.h>

#include "ebro/catalog.h"
#include "ebro/text.h"
#include "terminal.h"

namespace ebro::cli {
namespace {

Result<AppTransaction> ParseAppTransaction(std::string_view text) {
  const size_t equals = text.rfind('=');
  AppTransaction transaction{std::string(text.substr(0, equals))};
  const auto [end, error] =
      std::from_chars(text.begin() + (equals + 1), text.end(), transaction.version);
  if (equals != text.npos && error == std::errc() && end == text.end()) return transaction;
  return MakeError(ErrorCode::kInvalidArgument,
                   "--app-transaction takes ID=VERSION, such as nightly=7");
}

}  // namespace

Result<Properties> SplitPairs(const std::vector<std::string>& pairs, std::string_view option) {
  Properties entries;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    // The value may be a secret, so it is not shown.
    if (equals == 0 || equals == pair.npos)
      return MakeError(ErrorCode::kInvalidArgument, fmt::format("{} takes KEY=VALUE", option));
    entries[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return entries;
}

Result<Connection> Connect(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(Engine engine, Engine::Make({.threads = arguments.threads,
                                                     .memory_limit = arguments.memory_limit,
                                                     .on_warning = Complain,
                                                     .on_progress = MakeProgressBar()}));
  ARROW_ASSIGN_OR_RAISE(Properties storage_options,
                        SplitPairs(arguments.storage_options, "--storage-option"));
  Connection connection{engine, std::move(storage_options)};
  if (arguments.catalog.empty()) return connection;
  // An argument would show the token to every user of the machine.
  const char* token = arguments.catalog.starts_with("http") && arguments.catalog.contains("://")
                          ? std::getenv("UNITY_CATALOG_TOKEN")
                          : nullptr;
  ARROW_ASSIGN_OR_RAISE(auto catalog,
                        Catalog::Open(arguments.catalog, {connection, token != nullptr ? token : "",
                                                          arguments.catalog_name}));
  return Connection{.engine = std::move(engine), .catalog = std::move(catalog)};
}

Result<AsOf> MakeAsOf(const Arguments& arguments) {
  if (arguments.timestamp) return ParseTime(*arguments.timestamp);
  return arguments.version ? AsOf(*arguments.version) : AsOf();
}

Result<DeltaTable> Open(const Arguments& arguments) {
  OpenOptions options{.stop = arguments.stop};
  ARROW_ASSIGN_OR_RAISE(options.connection, Connect(arguments));
  ARROW_ASSIGN_OR_RAISE(options.as_of, MakeAsOf(arguments));
  return DeltaTable::Open(arguments.table, options);
}

Result<Parameters> MakeParameters(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Properties given, SplitPairs(arguments.parameters, "--param"));
  if (!given.empty() && !arguments.where && !arguments.delete_when &&
      arguments.assignments.empty() && arguments.clauses.empty())
    return MakeError(ErrorCode::kInvalidArgument, "--param needs a condition that names it");
  Parameters parameters;
  for (const auto& [name, value] : given) parameters[name] = arrow::MakeScalar(value);
  return parameters;
}

Result<Query> MakeQuery(const Arguments& arguments) {
  Query query{.stop = arguments.stop};
  ARROW_ASSIGN_OR_RAISE(Parameters parameters, MakeParameters(arguments));
  if (arguments.where) query.filter = Sql{*arguments.where, std::move(parameters)};
  return query;
}

Result<CommitOptions> MakeCommitOptions(const Arguments& arguments) {
  CommitOptions options{.dry_run = arguments.plan.dry_run, .if_version = arguments.if_version};
  ARROW_ASSIGN_OR_RAISE(options.commit_metadata,
                        SplitPairs(arguments.commit_metadata, "--commit-metadata"));
  for (auto& [key, value] : options.commit_metadata) value = ToJsonString(value);
  if (arguments.app_transaction)
    ARROW_RETURN_NOT_OK(
        ParseAppTransaction(*arguments.app_transaction).Value(&options.app_transaction));
  return options;
}

Result<WritePlan> MakePlan(const Arguments& arguments) {
  WritePlan plan = arguments.plan;
  ARROW_RETURN_NOT_OK(plan.SetMode(arguments.mode, arguments.schema_mode));
  ARROW_ASSIGN_OR_RAISE(const Query query, MakeQuery(arguments));
  plan.replace_where = query.filter;
  plan.dynamic_partitions = arguments.partition_overwrite == "dynamic";
  if (!arguments.partition_by.empty()) plan.partition_by = arguments.partition_by;
  if (!arguments.cluster_by.empty()) plan.cluster_by = arguments.cluster_by;
  ARROW_ASSIGN_OR_RAISE(plan.table_properties, SplitPairs(arguments.properties, "--property"));
  ARROW_ASSIGN_OR_RAISE(const CommitOptions commit, MakeCommitOptions(arguments));
  plan.app_transaction = commit.app_transaction;
  plan.commit_metadata = commit.commit_metadata;
  plan.if_version = commit.if_version;
  return plan;
}

Result<ChangesPlan> MakeChangesPlan(const Arguments& arguments) {
  ChangesPlan plan = arguments.changes;
  ARROW_ASSIGN_OR_RAISE(Parameters parameters, MakeParameters(arguments));
  if (arguments.delete_when) plan.delete_when = Sql{*arguments.delete_when, std::move(parameters)};
  plan.merge_schema = !arguments.schema_mode.empty();
  plan.truncate_nanoseconds = arguments.plan.truncate_nanoseconds;
  return plan;
}

Result<ColumnTypes> MakeColumnTypes(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Properties given,
                        SplitPairs(arguments.column_types, "--column-type"));
  ColumnTypes types;
  for (const auto& [name, type] : given) {
    ARROW_ASSIGN_OR_RAISE(types[name], ParseType(type));
  }
  return types;
}

Result<FileSource> MakeSource(const Arguments& arguments) {
  FileSource source = arguments.source;
  source.show_progress = true;
  ARROW_ASSIGN_OR_RAISE(source.rename, SplitPairs(arguments.renames, "--rename"));
  ARROW_ASSIGN_OR_RAISE(source.column_types, MakeColumnTypes(arguments));
  if (arguments.decimal) source.decimal = arguments.decimal->front();
  if (const auto& given = arguments.delimiter) {
    if (given->size() > 1 && given != "tab" && given != "\\t")
      return MakeError(ErrorCode::kInvalidArgument, "--delimiter takes one character, or tab");
    source.delimiter = given->size() > 1 ? '\t' : given->front();
  }
  return source;
}

}  // namespace ebro::cli
