#include "stream/apply_changes.h"

#include <arrow/api.h>

#include "ops/merge.h"
#include "rows/source_join.h"
#include "scan/scanner.h"
#include "stream/event_clauses.h"
#include "write/row_sink.h"

namespace ebro {
namespace {

/// Fills a timeline with events, and with what is stored of their keys.
class Gatherer {
 public:
  Gatherer(const Context& context, const Snapshot& base, const EventBinding& binding,
           const DeletedKeys& deleted, Timeline& timeline)
      : context_(context),
        base_(base),
        binding_(binding),
        layout_(binding.layout),
        deleted_(deleted),
        timeline_(timeline) {}

  Status Add(const arrow::RecordBatch& events, bool are_all) {
    if (events.num_rows() == 0) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector entries, binding_.LayOut(context_, events));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr deletes, Evaluate(binding_.is_delete.value_or(AnyOf({})),
                                                           events.columns(), events.num_rows()));
    arrow::ArrayVector keys;
    for (const int key : layout_.keys) keys.push_back(entries[key]);
    const BatchPtr wanted = BatchOf(std::move(keys), events.num_rows());
    const RowList deleting = TrueRows(*deletes);
    if (std::ssize(deleting) < events.num_rows()) ARROW_RETURN_NOT_OK(binding_.CheckWholeRows());
    ARROW_RETURN_NOT_OK(timeline_.AddEvents(std::move(entries), deleting, are_all));
    ARROW_RETURN_NOT_OK(AddDeletes(wanted));
    return layout_.moment_type ? AddHistory(wanted) : Status::OK();
  }

  /// The rows of the table that were looked for.
  ReadSet reads;

 private:
  using Take = std::function<Status(const arrow::RecordBatch&)>;

  /// Reads the rows of a plan whose first columns are one of the `wanted` keys. Yields a condition
  /// that they all meet.
  Result<Bound> Find(ScanPlan& plan, const BatchPtr& wanted, const Take& take) const {
    JoinCondition on;
    const int first_source = plan.table->schema->num_fields();
    for (int i = 0; i < wanted->num_columns(); ++i) {
      const TypePtr& type = wanted->column(i)->type();
      on.keys.push_back({Bound::Column(plan.columns[i], type),
                         Bound::Column(first_source + i, type), /*matches_null=*/true});
    }
    ARROW_ASSIGN_OR_RAISE(const SourceJoin join, SourceJoin::Make(on, wanted, first_source));
    ARROW_ASSIGN_OR_RAISE(Bound reach, join.Reach());
    ARROW_RETURN_NOT_OK(plan.Restrict(context_, reach));
    ARROW_RETURN_NOT_OK(ForEachBatch(
        context_, *MakeScanner(context_, plan), [&](const arrow::RecordBatch& rows) -> Status {
          const auto first = rows.columns().begin();
          ARROW_ASSIGN_OR_RAISE(
              const auto hits,
              join.index().Find({first, first + wanted->num_columns()}, rows.num_rows()));
          ARROW_ASSIGN_OR_RAISE(const BatchPtr found, TakeRows(rows, hits.rows));
          return take(*found);
        }));
    return reach;
  }

  Status AddDeletes(const BatchPtr& wanted) const {
    ARROW_ASSIGN_OR_RAISE(ScanPlan plan, deleted_.Plan());
    if (CountFiles(plan.files) == 0) return Status::OK();
    for (int i = 0; i + 1 < plan.table->schema->num_fields(); ++i) plan.columns.push_back(i);
    return Find(plan, wanted,
                [&](const arrow::RecordBatch& rows) {
                  return timeline_.AddStored(rows.columns(), kStoredDelete);
                })
        .status();
  }

  /// `column` holds the sequence, and the keys come first.
  Status AddMoments(const arrow::RecordBatch& rows, int column, Origin origin) const {
    arrow::ArrayVector values(rows.columns().begin(),
                              rows.columns().begin() + std::ssize(layout_.keys));
    for (const Bound& part : binding_.PartsOf(column)) {
      ARROW_ASSIGN_OR_RAISE(values.emplace_back(), Evaluate(part, rows.columns(), rows.num_rows()));
    }
    return timeline_.AddStored(values, origin);
  }

  Status AddHistory(const BatchPtr& wanted) {
    ARROW_ASSIGN_OR_RAISE(ScanPlan plan, ScanPlan::Make(context_, base_, binding_.table,
                                                        std::nullopt, Detail::kStats));
    for (const int key : layout_.keys) plan.columns.push_back(binding_.in_table[key]);
    plan.columns.insert(plan.columns.end(), binding_.ordering.begin(), binding_.ordering.end());
    const int start = wanted->num_columns();
    ARROW_ASSIGN_OR_RAISE(
        Bound reach, Find(plan, wanted, [&](const arrow::RecordBatch& rows) -> Status {
          ARROW_RETURN_NOT_OK(AddMoments(rows, start, kStoredRow));
          ARROW_ASSIGN_OR_RAISE(const BatchPtr ended,
                                TakeRows(rows, ValidRows(*rows.column(start + 1))));
          return AddMoments(*ended, start + 1, kStoredEnd);
        }));
    reads.conditions.push_back(std::move(reach));
    for (const FileBatch& files : plan.files) {
      for (int64_t row = 0; row < files.size(); ++row)
        reads.files.insert(base_.location().NameOf(files.path(row)));
    }
    return Status::OK();
  }

  const Context& context_;
  const Snapshot& base_;
  const EventBinding& binding_;
  const EventLayout& layout_;
  const DeletedKeys& deleted_;
  Timeline& timeline_;
};

Result<Outcome> Apply(const Context& context, const Snapshot& base, const MergeSource& events,
                      const ChangesPlan& plan, bool dry_run) {
  ARROW_ASSIGN_OR_RAISE(const EventBinding binding,
                        EventBinding::Make(context, base, *events.schema(), plan));
  const EventLayout& layout = binding.layout;
  arrow::DataTypeVector types;
  for (const int key : layout.keys) types.push_back(layout.columns[key]->type());
  for (const FieldPtr& part : layout.sequence) types.push_back(part->type());
  ARROW_ASSIGN_OR_RAISE(const auto deleted,
                        DeletedKeys::Open(context, base, binding.identity, types));

  MergeSource rows(context, binding.RowSchema());
  ReadSet reads;
  {
    Timeline timeline(context, layout, rows, *deleted);
    Gatherer gatherer(context, base, binding, *deleted, timeline);
    for (size_t part = 0; part < events.parts(); ++part) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr some, events.Load(part));
      ARROW_RETURN_NOT_OK(gatherer.Add(*some, /*are_all=*/events.parts() == 1));
    }
    ARROW_RETURN_NOT_OK(timeline.Finish());
    reads = std::move(gatherer.reads);
  }

  IdentityMarks marks;
  ARROW_ASSIGN_OR_RAISE(const BoundMerge merge, BindEventMerge(context, binding, marks));
  ARROW_ASSIGN_OR_RAISE(
      Outcome outcome,
      MergeRows(context, base, binding.table, UpsertPlan(plan.keys), merge, rows, marks, dry_run));
  outcome.reads.Include(reads);
  outcome.changes.parameters["sequenceBy"] = JsonText(plan.sequence_by);
  if (plan.delete_when) outcome.changes.parameters["deleteWhen"] = FilterText(*plan.delete_when);
  outcome.changes.metrics["numSourceRows"] = events.rows();
  if (!dry_run) ARROW_RETURN_NOT_OK(deleted->Record(outcome));
  return outcome;
}

}  // namespace

Result<WriteReport> RunApplyChanges(const Context& context, Session& session, const Data& events,
                                    const ChangesPlan& plan, const CommitOptions& options) {
  std::unique_ptr<MergeSource> spooled;
  return session.Run(
      context, options, Patience::kToDeadline, [&](const SnapshotPtr& base) -> Result<Outcome> {
        ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
        const MergePlan reading{.truncate_nanoseconds = plan.truncate_nanoseconds};
        if (!spooled)
          ARROW_RETURN_NOT_OK(
              ReadMergeSource(context, events, reading, *base->table()).Value(&spooled));
        // A file without rows does not tell its columns' types.
        if (spooled->rows() == 0 && std::holds_alternative<FileSource>(events))
          return Outcome{{.operation = "MERGE"}};
        return Apply(context, *base, *spooled, plan, options.dry_run);
      });
}

}  // namespace ebro
