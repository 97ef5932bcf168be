#include "scan/change_feed.h"

#include <algorithm>

#include <arrow/api.h>

#include "expr/prune.h"
#include "protocol/compatibility.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"
#include "scan/changed_rows.h"

namespace ebro {
namespace {

using Definitions = std::map<int64_t, DefinitionPtr>;  // By the version from which each holds.

Status CheckEnabled(const Definitions& definitions) {
  for (auto it = definitions.rbegin(); it != definitions.rend(); ++it) {
    if (IsActive(*it->second, "changeDataFeed")) continue;
    return Error(
        ErrorCode::kInvalidArgument, "the change data feed is off at version {}; {}", it->first,
        it != definitions.rbegin()
            ? fmt::format("start at version {}, which turned it on", std::prev(it)->first)
            : fmt::format("it records changes while {} is true", property::kChangeDataFeed));
  }
  return Status::OK();
}

/// All that the range's rows were written under. Fails unless the feed is on throughout.
Result<Definitions> DefinitionsOf(const Context& context, TableLog& log,
                                  const std::vector<LoggedCommit>& commits,
                                  const Snapshot& latest) {
  Definitions definitions;
  if (commits.empty()) {
    definitions[latest.version()] = latest.table();
  } else {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr first, log.At(context, commits[0].version));
    definitions[first->version()] = first->table();
  }
  for (const LoggedCommit& commit : commits) {
    const DefinitionPtr before = definitions.rbegin()->second;
    ARROW_ASSIGN_OR_RAISE(DefinitionPtr table, commit.DefinitionAfter(before));
    if (table != before) definitions[commit.version] = std::move(table);
  }
  ARROW_RETURN_NOT_OK(CheckEnabled(definitions));

  // Rows that the first commit deletes are older than any definition that it brings.
  if (!commits.empty() && commits[0].actions.metadata && !commits[0].removes.empty() &&
      commits[0].change_files.empty() && commits[0].version > 0) {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr before, log.At(context, commits[0].version - 1));
    definitions[before->version()] = before->table();
  }
  return definitions;
}

/// Takes the latest schema if it fits and names cannot have changed, and else the range's last.
Result<DefinitionPtr> ChooseColumns(const DefinitionPtr& latest, const Definitions& definitions) {
  const auto misfit = [&](const DefinitionPtr& table) {
    return std::find_if(definitions.rbegin(), definitions.rend(),
                        [&](const auto& it) { return !ReadsAs(*it.second, *table); });
  };
  const bool takes_latest =
      latest->mapping == ColumnMapping::kNone && misfit(latest) == definitions.rend();
  const DefinitionPtr& table = takes_latest ? latest : definitions.rbegin()->second;
  if (const auto older = misfit(table); older != definitions.rend()) {
    return Error(ErrorCode::kSchemaMismatch,
                 "version {} changed the columns or the partitioning so that earlier rows no "
                 "longer fit; read the changes before it and after it apart",
                 std::prev(older)->first);
  }
  return table;
}

DefinitionPtr WithFeedColumns(const TableDefinition& table) {
  const std::shared_ptr<TableDefinition> feed = table.WithColumns(
      {arrow::field(kChangeType, arrow::utf8()), arrow::field(kCommitVersion, arrow::int64()),
       arrow::field(kCommitTimestamp, TimestampType())});
  // NOT NULL may have come after rows that break it.
  arrow::FieldVector fields = feed->row_schema->fields();
  for (FieldPtr& field : fields) field = field->WithNullable(true);
  feed->row_schema = arrow::schema(std::move(fields));
  return feed;
}

class FeedPlanner {
 public:
  FeedPlanner(const Context& context, TableLog& log, const TableDefinition& table)
      : context_(context), log_(log), feed_(WithFeedColumns(table)) {}

  Result<std::vector<ScanPlan>> Plan(std::vector<LoggedCommit>& commits,
                                     const std::optional<Filter>& filter) {
    if (filter) {
      ARROW_ASSIGN_OR_RAISE(condition_, BindFilter(*filter, *feed_->schema, context_.NowMicros()));
    }
    std::vector<ScanPlan> plans = {{log_.location(), feed_}};
    for (LoggedCommit& commit : commits) {
      ARROW_RETURN_NOT_OK(context_.CheckStop());
      ARROW_RETURN_NOT_OK(AddPlans(commit, plans));
    }
    return plans;
  }

 private:
  /// A `remove` need not repeat its file's partition values.
  Status CompleteRemoves(LoggedCommit& commit) {
    const auto is_bare = [](const DataFile& file) { return file.partition_values.empty(); };
    if (feed_->partition_columns.empty() || std::ranges::none_of(commit.removes, is_bare))
      return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr before, log_.At(context_, commit.version - 1));
    ARROW_ASSIGN_OR_RAISE(const auto state, before->Files(context_, Detail::kLayout));
    std::map<std::string, NullableStrings> values;
    for (DataFile& file : ListFiles(state->live))
      values[log_.location().NameOf(file.path)] = std::move(file.partition_values);
    for (DataFile& file : commit.removes)
      file.partition_values = values[log_.location().NameOf(file.path)];
    return Status::OK();
  }

  Status AddPlans(LoggedCommit& commit, std::vector<ScanPlan>& plans) {
    if (!commit.change_files.empty()) {
      ARROW_ASSIGN_OR_RAISE(ScanPlan stored,
                            ScanPlan::Of(log_.location(), feed_, commit.change_files));
      return Add(std::move(stored), commit, nullptr, plans);
    }
    if (commit.IsIdleMerge() || (commit.adds.empty() && commit.removes.empty()))
      return Status::OK();
    ARROW_RETURN_NOT_OK(CompleteRemoves(commit));
    ARROW_ASSIGN_OR_RAISE(ChangedRows rows,
                          ChangedRows::Of(log_.location(), feed_, commit.adds, commit.removes));
    ARROW_RETURN_NOT_OK(Add(std::move(rows.deleted), commit, "delete", plans));
    return Add(std::move(rows.inserted), commit, "insert", plans);
  }

  /// `change_type` is null if the files hold it.
  Status Add(ScanPlan plan, const LoggedCommit& commit, const char* change_type,
             std::vector<ScanPlan>& plans) const {
    if (CountFiles(plan.files) == 0) return Status::OK();
    const int columns = feed_->schema->num_fields();
    arrow::ArrayVector constants(columns);
    const auto set = [&](int column, const arrow::Scalar& value) -> Status {
      ARROW_ASSIGN_OR_RAISE(constants[column], arrow::MakeArrayFromScalar(value, 1));
      plan.constants[column] = constants[column];
      return Status::OK();
    };
    if (change_type != nullptr)
      ARROW_RETURN_NOT_OK(set(columns - 3, arrow::StringScalar(change_type)));
    ARROW_RETURN_NOT_OK(set(columns - 2, arrow::Int64Scalar(commit.version)));
    ARROW_RETURN_NOT_OK(
        set(columns - 1, arrow::TimestampScalar(commit.timestamp_ms * 1000, TimestampType())));
    if (condition_) {
      const auto unknown = [](const ColumnPath&) { return Bounds(1); };
      ARROW_ASSIGN_OR_RAISE(const RowList wanted, MayMatch(*condition_, {1, unknown, constants}));
      if (wanted.empty()) return Status::OK();
      ARROW_RETURN_NOT_OK(plan.Restrict(context_, *condition_));
    }
    plans.push_back(std::move(plan));
    return Status::OK();
  }

  const Context& context_;
  TableLog& log_;
  DefinitionPtr feed_;  // The table's columns, then the feed's three.
  std::optional<Bound> condition_;
};

}  // namespace

Result<std::vector<ScanPlan>> PlanChanges(const Context& context, TableLog& log,
                                          const TableDefinition& table,
                                          std::vector<LoggedCommit> commits,
                                          const std::optional<Filter>& filter,
                                          const std::optional<std::vector<std::string>>& columns) {
  ARROW_ASSIGN_OR_RAISE(auto plans, FeedPlanner(context, log, table).Plan(commits, filter));
  for (ScanPlan& plan : plans) ARROW_RETURN_NOT_OK(plan.Select(columns));
  return plans;
}

Result<std::vector<ScanPlan>> PlanChangeFeed(const Context& context, TableLog& log,
                                             const SnapshotPtr& latest,
                                             const FeedOptions& options) {
  ARROW_ASSIGN_OR_RAISE(std::vector<LoggedCommit> commits,
                        ReadCommitRange(context, *latest, options.range));
  ARROW_ASSIGN_OR_RAISE(const Definitions definitions,
                        DefinitionsOf(context, log, commits, *latest));
  ARROW_ASSIGN_OR_RAISE(const DefinitionPtr table, ChooseColumns(latest->table(), definitions));
  return PlanChanges(context, log, *table, std::move(commits), options.filter, options.columns);
}

}  // namespace ebro
