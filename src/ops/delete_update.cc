#include "ops/delete_update.h"

#include "rows/row_editor.h"

namespace ebro {
namespace {

/// Takes out of a plan the files in which every row is known to match, and yields a plan of those.
Result<ScanPlan> SplitOffWholeFiles(ScanPlan& plan) {
  ScanPlan whole{plan.location, plan.table};
  for (FileBatch& files : plan.files) {
    ARROW_ASSIGN_OR_RAISE(const RowList rows,
                          WhollyMatching(*plan.table, files, plan.residual.value_or(AllOf({}))));
    ARROW_ASSIGN_OR_RAISE(FileBatch taken, files.Take(rows));
    whole.files.push_back(std::move(taken));
    ARROW_ASSIGN_OR_RAISE(files, files.Take(OtherRows(rows, files.size())));
  }
  return whole;
}

Result<Outcome> ChangeRows(const Context& context, const Snapshot& base, const DefinitionPtr& table,
                           const Bound& condition, Clause clause, bool dry_run) {
  ARROW_ASSIGN_OR_RAISE(const auto editor,
                        RowEditor::Make(context, base, table, {&clause}, dry_run));
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, editor->Plan(condition));
  const bool deletes = clause.action() == Clause::Action::kDelete;
  if (deletes) {
    ARROW_ASSIGN_OR_RAISE(const ScanPlan whole, SplitOffWholeFiles(plan));
    ARROW_RETURN_NOT_OK(editor->DropFiles(whole));
  }
  clause.condition = plan.residual;
  const Clauses clauses = {std::move(clause)};
  ARROW_RETURN_NOT_OK(
      editor->Visit(std::move(plan), {}, 0, [&](MorselRows rows, Verdicts& verdicts) {
        return editor->Apply(clauses, JoinedRows(std::move(rows)), verdicts);
      }));

  ARROW_ASSIGN_OR_RAISE(ChangeSet changes, editor->Finish());
  const auto [inserted, updated, deleted] = editor->counts();
  changes.operation = deletes ? "DELETE" : "UPDATE";
  changes.metrics[deletes ? "numDeletedRows" : "numUpdatedRows"] = deleted + updated;
  return Outcome{std::move(changes),
                 editor->Reads({condition}),
                 {.rows_updated = updated, .rows_deleted = deleted}};
}

}  // namespace

Result<Outcome> DeleteRows(const Context& context, const Snapshot& base, const DefinitionPtr& table,
                           const Filter& where, bool dry_run) {
  ARROW_ASSIGN_OR_RAISE(const Bound condition,
                        BindFilter(where, *table->schema, context.NowMicros()));
  return ChangeRows(context, base, table, condition, Clause::Delete(), dry_run);
}

Result<WriteReport> RunDelete(const Context& context, Session& session, const Filter& where,
                              const CommitOptions& options) {
  return session.Run(
      context, options, Patience::kToDeadline, [&](const SnapshotPtr& base) -> Result<Outcome> {
        ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
        ARROW_ASSIGN_OR_RAISE(Outcome outcome,
                              DeleteRows(context, *base, base->table(), where, options.dry_run));
        outcome.changes.parameters["predicate"] = PredicateRecord(where);
        return outcome;
      });
}

Result<WriteReport> RunUpdate(const Context& context, Session& session, const UpdatePlan& plan,
                              const CommitOptions& options) {
  return session.Run(
      context, options, Patience::kToDeadline, [&](const SnapshotPtr& base) -> Result<Outcome> {
        ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
        const Scope scope{context, base->table(), plan.parameters};
        IdentityMarks unused;
        ARROW_ASSIGN_OR_RAISE(Clause clause, Clause::Bind(scope, {.values = plan.set}, unused));
        ARROW_ASSIGN_OR_RAISE(const Bound condition,
                              plan.where
                                  ? BindFilter(*plan.where, *scope.table->schema, scope.now_micros)
                                  : AllOf({}));
        ARROW_ASSIGN_OR_RAISE(Outcome outcome, ChangeRows(context, *base, scope.table, condition,
                                                          std::move(clause), options.dry_run));
        outcome.changes.parameters["predicate"] = PredicateRecord(plan.where);
        return outcome;
      });
}

}  // namespace ebro
