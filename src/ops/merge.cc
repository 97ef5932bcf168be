#include "ops/merge.h"

#include <algorithm>

#include <arrow/type.h>
#include <fmt/ranges.h>

#include "base/value_text.h"
#include "features/stored_sql.h"
#include "ingest/file_rows.h"
#include "ops/merge_columns.h"
#include "ops/schema_evolution.h"
#include "ops/write_definition.h"
#include "protocol/schema.h"
#include "write/conform.h"

namespace ebro {
namespace {

using Action = MergeClause::Action;
using Names = std::vector<std::string>;
using When = MergeClause::When;

constexpr std::array kKinds = {"matched", "not matched", "not matched by source"};

const char* KindOf(const MergeClause& clause) { return kKinds[static_cast<size_t>(clause.when)]; }
const char* ActionOf(const MergeClause& clause) {
  return std::array{"update", "delete", "insert"}[static_cast<size_t>(clause.action)];
}

Status CheckPlan(const MergePlan& plan) {
  if (plan.clauses.empty()) return Error(ErrorCode::kInvalidArgument, "the merge has no clause");
  if (plan.source_alias.empty() || plan.target_alias.empty() ||
      FoldCase(plan.source_alias) == FoldCase(plan.target_alias))
    return Error(ErrorCode::kInvalidArgument, "the source and the table need different aliases");
  std::set<When> closed;
  for (const MergeClause& clause : plan.clauses) {
    if ((clause.when == When::kNotMatched) != (clause.action == Action::kInsert))
      return Error(ErrorCode::kInvalidArgument, "a '{}' clause cannot {}", KindOf(clause),
                   ActionOf(clause));
    if (clause.action == Action::kDelete
            ? clause.values.has_value()
            : clause.when == When::kNotMatchedBySource && !clause.values) {
      return Error(
          ErrorCode::kInvalidArgument, "a '{}' {} {}", KindOf(clause), ActionOf(clause),
          clause.values ? "takes no values" : "must name its columns, as it has no source row");
    }
    if (closed.contains(clause.when)) {
      return Error(
          ErrorCode::kInvalidArgument,
          "only the last '{}' clause may go without a condition, as none after it could apply",
          KindOf(clause));
    }
    if (!clause.condition) closed.insert(clause.when);
  }
  return Status::OK();
}

/// The commit's record, in Spark's words.
void Describe(const MergePlan& plan, const RowCounts& counts, int64_t source_rows,
              ChangeSet& changes) {
  changes.operation = "MERGE";
  changes.parameters["predicate"] = JsonText(std::vector{plan.on});
  for (const auto& [when, key] :
       {std::pair(When::kMatched, "matchedPredicates"),
        std::pair(When::kNotMatched, "notMatchedPredicates"),
        std::pair(When::kNotMatchedBySource, "notMatchedBySourcePredicates")}) {
    JsonWriter json;
    json.BeginArray();
    for (const MergeClause& clause : plan.clauses) {
      if (clause.when != when) continue;
      json.BeginObject()
          .FieldIfSet("predicate", clause.condition)
          .Field("actionType", ActionOf(clause))
          .EndObject();
    }
    changes.parameters[key] = json.EndArray().Finish();
  }
  auto& metrics = changes.metrics;
  metrics = {{"numSourceRows", source_rows},
             {"numTargetRowsInserted", counts.inserted},
             {"numTargetRowsUpdated", counts.updated},
             {"numTargetRowsDeleted", counts.deleted},
             {"numTargetRowsCopied", metrics["numCopiedRows"]},
             {"numTargetFilesAdded", metrics["numAddedFiles"]},
             {"numTargetFilesRemoved", metrics["numRemovedFiles"]},
             {"numTargetChangeFilesAdded", metrics["numAddedChangeFiles"]},
             {"numTargetDeletionVectorsAdded", metrics["numDeletionVectorsAdded"]}};
}

class MergeOperation {
 public:
  /// `keyed` is null for a merge that is not by keys.
  MergeOperation(const Context& context, const Data& data, const MergePlan& plan,
                 const KeyedMergePlan* keyed, MergePart part = MergePart::kWhole)
      : context_(context), data_(data), plan_(plan), keyed_(keyed), part_(part) {}

  Result<WriteReport> Run(Session& session, const CommitOptions& options) {
    ARROW_RETURN_NOT_OK(CheckPlan(plan_));
    return session.Run(context_, options, Patience::kToDeadline,
                       [&](const SnapshotPtr& base) { return Attempt(base, options.dry_run); });
  }

 private:
  Result<Outcome> Attempt(const SnapshotPtr& base, bool dry_run) {
    ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
    DefinitionPtr table = base->table();
    if (!source_)
      ARROW_RETURN_NOT_OK(ReadMergeSource(context_, data_, plan_, *table).Value(&source_));
    if (plan_.merge_schema) {
      const arrow::Schema assigned(AssignedFields(plan_, *source_->schema(), *table->schema));
      ARROW_ASSIGN_OR_RAISE(table,
                            DefineForWrite(context_, table, assigned, {.merge_schema = true}));
    }
    IdentityMarks marks;
    ARROW_ASSIGN_OR_RAISE(const BoundMerge merge, Bind(table, marks));
    ARROW_ASSIGN_OR_RAISE(
        Outcome outcome, MergeRows(context_, *base, table, plan_, merge, *source_, marks, dry_run));
    if (source_->rows() > 0 || outcome.report.rows_deleted == 0 || AllowsEmpty()) return outcome;
    return Error(ErrorCode::kInvalidArgument,
                 "the source has no rows, so the merge would delete {} of the table's; if that is "
                 "meant, say so with the option allow_empty",
                 outcome.report.rows_deleted);
  }

  bool AllowsEmpty() const {
    const auto* files = std::get_if<FileSource>(&data_);
    if (files != nullptr && files->allow_empty) return true;
    return keyed_ != nullptr ? keyed_->allow_empty : files == nullptr && plan_.allow_empty;
  }

  Result<BoundMerge> Bind(const DefinitionPtr& table, IdentityMarks& marks) const {
    const Scope scope{.context = context_,
                      .table = table,
                      .parameters = plan_.parameters,
                      .source = source_->schema(),
                      .source_alias = plan_.source_alias,
                      .target_alias = plan_.target_alias,
                      .keeps_missing = plan_.merge_schema || keyed_ != nullptr};
    if (keyed_ != nullptr) ARROW_RETURN_NOT_OK(CheckKeyedSource(*table));
    BoundMerge merge{.first_source = FirstSourceColumn(*table),
                     .needs_distinct_keys = keyed_ != nullptr};
    const std::array kinds = {&merge.matched, &merge.not_matched, &merge.not_matched_by_source};
    for (const MergeClause& written : plan_.clauses) {
      Result<Clause> clause = Clause::Bind(scope, written, marks);
      if (keyed_ == nullptr)
        clause = Annotate(std::move(clause), fmt::format("when {}", KindOf(written)));
      ARROW_RETURN_NOT_OK(clause);
      kinds[static_cast<size_t>(written.when)]->push_back(std::move(*clause));
    }
    if (keyed_ == nullptr) {
      ARROW_ASSIGN_OR_RAISE(Bound on, scope.Bind(plan_.on, When::kMatched));
      ARROW_ASSIGN_OR_RAISE(on, AsCondition(std::move(on)));
      merge.on = JoinCondition::Split(std::move(on), merge.first_source);
      return merge;
    }
    // Keys are compared as the table would store them, so that a replay finds its own rows.
    Clause& update = merge.matched[0];
    update.skips_unchanged = true;
    for (const std::string& name : keyed_->keys) {
      const int column = FindField(table->schema->fields(), name).value_or(0);
      const Bound& value = update.values().at(column);
      merge.on.keys.push_back({Bound::Column(column, value.type), value, /*matches_null=*/true});
    }
    if (part_ == MergePart::kExistingRows) merge.not_matched.clear();
    if (part_ == MergePart::kNewRows) merge.matched = merge.not_matched_by_source = {};
    return merge;
  }

  Status CheckKeyedSource(const TableDefinition& table) const {
    for (const std::string& name : keyed_->keys)
      ARROW_RETURN_NOT_OK(FindKey(table, *source_->schema(), name));
    return CheckUpsertable(table, *source_->schema());
  }

  const Context& context_;
  const Data& data_;
  const MergePlan& plan_;
  const KeyedMergePlan* keyed_;
  MergePart part_;
  std::unique_ptr<MergeSource> source_;
};

}  // namespace

MergePlan UpsertPlan(const Names& keys) {
  Names tests;
  for (const std::string& key : keys)
    tests.push_back(fmt::format("t.{0} <=> s.{0}", QuoteName(key)));
  return {.on = fmt::to_string(fmt::join(tests, " AND ")),
          .clauses = {{When::kMatched, Action::kUpdate}, {When::kNotMatched, Action::kInsert}}};
}

Result<std::unique_ptr<MergeSource>> ReadMergeSource(const Context& context, const Data& data,
                                                     const MergePlan& plan,
                                                     const TableDefinition& table) {
  const bool truncate = plan.truncate_nanoseconds;
  const auto* given = std::get_if<FileSource>(&data);
  if (given == nullptr) return MergeSource::Read(context, std::get<0>(data), truncate);
  using enum FileRows::Purpose;
  ARROW_ASSIGN_OR_RAISE(
      const auto files,
      FileRows::Open(context, *given, WithSourceNames(plan, *table.schema), truncate,
                     plan.merge_schema ? kMergeWithNewColumns : kMerge));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto rows, files->Read(/*needs_rows=*/false));
    auto source = MergeSource::Read(context, *rows, truncate);
    if (source.ok() || !files->GuessedWrong()) return source;
  }
}

Result<int> FindKey(const TableDefinition& table, const arrow::Schema& source,
                    const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(
      const int column,
      Annotate(RequireColumn(*table.schema, name, ErrorCode::kInvalidArgument), "the keys"));
  ARROW_RETURN_NOT_OK(
      Annotate(RequireColumn(source, name, ErrorCode::kInvalidArgument), "the source lacks a key"));
  const arrow::DataType& type = *table.schema->field(column)->type();
  if (!is_nested(type.id()) && type.id() != arrow::Type::NA) return column;
  return Error(ErrorCode::kInvalidArgument, "'{}' is {}, which cannot be a key", name,
               TypeName(type));
}

Status CheckUpsertable(const TableDefinition& table, const arrow::Schema& source) {
  arrow::FieldVector columns = table.row_schema->fields();
  std::ranges::transform(columns, columns.begin(), WithNullableFields);
  return CheckAssignable(source, columns, Statement::kRowChange);
}

Result<Outcome> MergeRows(const Context& context, const Snapshot& base, const DefinitionPtr& table,
                          const MergePlan& plan, const BoundMerge& merge, const MergeSource& source,
                          const IdentityMarks& marks, bool dry_run) {
  ARROW_ASSIGN_OR_RAISE(const auto editor,
                        RowEditor::Make(context, base, table, merge.TargetClauses(), dry_run));
  ARROW_ASSIGN_OR_RAISE(std::vector<Bound> depends_on,
                        JoinAndEdit(context, merge, source, *editor));
  const RowCounts counts = editor->counts();
  ARROW_ASSIGN_OR_RAISE(ChangeSet changes, editor->Finish());
  Redefine(&base, *table, marks.Applied(*table), changes);
  Describe(plan, counts, source.rows(), changes);
  return Outcome{std::move(changes),
                 editor->Reads(std::move(depends_on)),
                 {.rows_inserted = counts.inserted,
                  .rows_updated = counts.updated,
                  .rows_deleted = counts.deleted,
                  .schema_changes = DescribeSchemaChanges(base.table().get(), *table)}};
}

Result<WriteReport> RunMerge(const Context& context, Session& session, const Data& source,
                             const MergePlan& plan, const CommitOptions& options) {
  return MergeOperation(context, source, plan, nullptr).Run(session, options);
}

Result<WriteReport> RunKeyedMerge(const Context& context, Session& session, const Data& source,
                                  const KeyedMergePlan& plan, const CommitOptions& options,
                                  MergePart part) {
  if (plan.keys.empty())
    return Error(ErrorCode::kInvalidArgument, "the merge needs at least one key");
  MergePlan upsert = UpsertPlan(plan.keys);
  upsert.merge_schema = plan.merge_schema;
  upsert.truncate_nanoseconds = plan.truncate_nanoseconds;
  if (plan.delete_missing) upsert.clauses.push_back({When::kNotMatchedBySource, Action::kDelete});
  return MergeOperation(context, source, upsert, &plan, part).Run(session, options);
}

}  // namespace ebro
