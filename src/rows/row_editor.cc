#include "rows/row_editor.h"

#include <algorithm>

#include <arrow/api.h>

#include "base/cells.h"
#include "base/job_queue.h"
#include "features/generated_columns.h"
#include "protocol/deletion_vector.h"
#include "protocol/features.h"
#include "scan/morsel_stream.h"
#include "scan/scanner.h"

namespace ebro {

RowEditor::RowEditor(const Context& context, const Snapshot& base, DefinitionPtr table,
                     DefinitionPtr with_ids, bool dry_run)
    : context_(context),
      base_(base),
      table_(std::move(table)),
      with_ids_(std::move(with_ids)),
      dry_run_(dry_run),
      masks_(IsActive(*table_, "deletionVectors")),
      patches_(context.options().spill_directory, context.window_bytes() / 2),
      stored_as_(table_) {
  for (int column = 0; column < with_ids_->schema->num_fields(); ++column)
    all_columns_.insert(column);
  if (!dry_run && IsActive(*table_, "changeDataFeed"))
    capture_ = std::make_unique<ChangeCapture>(context, base.location(), *table_);
}

Result<std::unique_ptr<RowEditor>> RowEditor::Make(const Context& context, const Snapshot& base,
                                                   const DefinitionPtr& table,
                                                   const std::vector<const Clause*>& clauses,
                                                   bool dry_run) {
  ARROW_ASSIGN_OR_RAISE(const DefinitionPtr with_ids, WithRowIds(table));
  std::unique_ptr<RowEditor> editor(new RowEditor(context, base, table, with_ids, dry_run));
  for (const Clause* clause : clauses) {
    editor->columns_.merge(clause->ColumnsRead());
    if (clause->action() != Clause::Action::kUpdate) continue;
    editor->constant_bytes_ = std::max(editor->constant_bytes_, clause->ConstantBytes());
    const bool may_move =
        editor->masks_ || std::ranges::any_of(clause->ColumnsWritten(),
                                              [&](int it) { return table->IsPartitionColumn(it); });
    if (may_move) editor->stored_as_ = with_ids;
    if (may_move || editor->capture_) editor->columns_ = editor->all_columns_;
  }
  editor->sink_ = std::make_unique<RowSink>(context, base.location(), editor->stored_as_);
  return editor;
}

Result<ScanPlan> RowEditor::Plan(const Bound& condition) {
  return ScanPlan::Where(context_, base_, with_ids_, condition, Detail::kAll,
                         ImplyGeneratedPartitions);
}

Status RowEditor::DropFiles(const ScanPlan& plan) {
  ScanPlan whole{plan.location, plan.table, plan.files};
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, CountRows(context_, std::move(whole)));
  if (rows == 0) return Status::OK();
  counts_.deleted += rows;
  for (const DataFile& file : ListFiles(plan.files)) touched_[file.path] = {.edit = {file}};
  return Status::OK();
}

Status RowEditor::Visit(ScanPlan plan, const std::set<int>& columns, int64_t source_bytes,
                        const Decide& decide) {
  if (constant_bytes_ > 0)
    plan.extra_row_bytes = [=, this](const DataFile&, RowRange) {
      return static_cast<double>(constant_bytes_ + source_bytes);
    };
  for (const int column : all_columns_) {
    if (columns.contains(column) || columns_.contains(column)) plan.columns.push_back(column);
  }
  plan.picking_columns = columns;
  const auto decide_rows = [&](MorselRows rows) -> Result<Verdicts> {
    Verdicts verdicts;
    ARROW_RETURN_NOT_OK(decide(std::move(rows), verdicts));
    return verdicts;
  };
  ARROW_RETURN_NOT_OK(
      MapMorsels<Verdicts>(context_, plan, decide_rows, std::bind_front(&RowEditor::Record, this)));
  if (capture_ && !NeedsChangeFiles()) capture_ = nullptr;
  return Status::OK();
}

Status RowEditor::Apply(const Clauses& clauses, JoinedRows rows, Verdicts& verdicts) const {
  return Dispatch(clauses, std::move(rows), [&](const Clause& clause, JoinedRows chosen) {
    verdicts.found_rows = true;
    if (clause.action() == Clause::Action::kDelete) {
      verdicts.deleted.Include(RowSet(chosen.target().Positions()));
      return Status::OK();
    }
    if (clause.skips_unchanged) ARROW_RETURN_NOT_OK(clause.WithoutUnchanged(chosen).Value(&chosen));
    if (chosen.size() == 0) return Status::OK();
    return Update(clause, chosen).Value(&verdicts.updates.emplace_back());
  });
}

Result<Verdicts::Update> RowEditor::Update(const Clause& clause, JoinedRows& rows) const {
  MorselRows& target = rows.target();
  Verdicts::Update update{target.Positions(), masks_};
  ARROW_ASSIGN_OR_RAISE(update.changed, clause.Make(rows));
  if (dry_run_) return update;
  update.changed.resize(all_columns_.size());
  if (with_ids_->row_id_column) {
    // Without a stored version, a row has that of the commit which adds its file.
    ARROW_ASSIGN_OR_RAISE(update.changed.back(),
                          arrow::MakeArrayOfNull(arrow::int64(), rows.size()));
  }
  for (const int column : table_->partition_columns) {
    if (update.moves || !update.changed[column]) continue;
    ARROW_RETURN_NOT_OK(target.Load({column}));
    update.moves =
        std::ssize(SameRows(target.columns()[column], update.changed[column])) < rows.size();
  }
  if (!update.moves && !capture_) return update;

  std::set<int> needed = all_columns_;
  if (!capture_)
    std::erase_if(needed, [&](int column) { return update.changed[column] != nullptr; });
  ARROW_RETURN_NOT_OK(target.Load(needed));
  update.after = update.before = target.columns();
  for (const int column : all_columns_) {
    if (update.changed[column]) update.after[column] = update.changed[column];
  }
  return update;
}

Status RowEditor::Record(const OpenFile& file, const Verdicts& verdicts) {
  if (verdicts.found_rows) files_read_.insert(base_.location().NameOf(file.action.path));
  if (verdicts.deleted.size() == 0 && verdicts.updates.empty()) return Status::OK();
  auto& [edit, deleted] = touched_[file.action.path];
  if (!deleted) {
    edit = {file.action, file.parquet->rows()};
    deleted.emplace();
  }
  counts_.deleted += verdicts.deleted.size();
  deleted->Include(verdicts.deleted);
  edit.gone.Include(verdicts.deleted);

  for (const Verdicts::Update& update : verdicts.updates) {
    const int64_t rows = std::ssize(update.positions);
    counts_.updated += rows;
    if (update.moves) edit.gone.Include(RowSet(update.positions));
    if (dry_run_) continue;
    if (capture_) {
      ARROW_RETURN_NOT_OK(capture_->Add(change_type::kBeforeUpdate, update.before, rows));
      ARROW_RETURN_NOT_OK(capture_->Add(change_type::kAfterUpdate, update.after, rows));
    }
    ARROW_RETURN_NOT_OK(update.moves ? sink_->Push(*arrow::RecordBatch::Make(with_ids_->row_schema,
                                                                             rows, update.after))
                                     : Patch::Make(patches_, update.positions, update.changed)
                                           .Value(&edit.patches.emplace_back()));
  }
  return Status::OK();
}

Status RowEditor::Insert(const Clauses& clauses, const BatchPtr& source, int first_source_column,
                         std::span<const uint32_t> source_rows) {
  constexpr int64_t kMaxRowCount = 1 << 16;
  std::vector<RowsInFlight> new_rows;
  const auto make_rows = [&](int64_t offset, int64_t row_count) {
    const auto slice = source_rows.subspan(offset, row_count);
    new_rows.clear();
    return Dispatch(clauses,
                    {std::nullopt, {source, first_source_column, {slice.begin(), slice.end()}}},
                    [&](const Clause& clause, JoinedRows rows) {
                      new_rows.push_back({.count = rows.size()});
                      return clause.Make(rows).Value(&new_rows.back().columns);
                    });
  };
  return BatchSizer(kMaxRowCount)
      .MakeAll(std::ssize(source_rows), context_.window_bytes() / 4, make_rows, [&] {
        for (RowsInFlight& rows : new_rows)
          ARROW_RETURN_NOT_OK(InsertRows(std::move(rows.columns), rows.count));
        return context_.CheckStop();
      });
}

Status RowEditor::InsertRows(arrow::ArrayVector columns, int64_t row_count) {
  counts_.inserted += row_count;
  if (dry_run_) return Status::OK();
  if (capture_) ARROW_RETURN_NOT_OK(capture_->Add(change_type::kInsert, columns, row_count));
  if (stored_as_->row_id_column) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr none, arrow::MakeArrayOfNull(arrow::int64(), row_count));
    columns.resize(all_columns_.size(), none);
  }
  return sink_->Push(
      *arrow::RecordBatch::Make(stored_as_->row_schema, row_count, std::move(columns)));
}

RowEditor::Fate RowEditor::FateOf(const Touched& touched) const {
  const FileEdit& edit = touched.edit;
  const int64_t dead = edit.file.masked_rows() + edit.gone.size();
  if (!touched.deleted || dead == edit.file_rows) return Fate::kDrop;
  return masks_ && dead * 2 <= edit.file_rows ? Fate::kMask : Fate::kRewrite;
}

/// Readers can tell inserts and deletes from the file actions, as long as no row is only copied.
bool RowEditor::NeedsChangeFiles() const {
  return counts_.updated > 0 || std::ranges::any_of(touched_, [&](const auto& it) {
           return FateOf(it.second) == Fate::kRewrite;
         });
}

Status RowEditor::CaptureDeletes(ChangeCapture& capture) const {
  std::vector<DataFile> files;
  for (const auto& [path, touched] : touched_) {
    if (!touched.deleted || touched.deleted->size() > 0) files.push_back(touched.edit.file);
  }
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, ScanPlan::Of(base_.location(), table_, files));
  plan.also_hidden = [this](const DataFile& file, int64_t rows) {
    const std::optional<RowSet>& deleted = touched_.at(file.path).deleted;
    return deleted ? deleted->Complement(rows) : RowSet();
  };
  return capture.Add(change_type::kDelete, std::move(plan));
}

Status RowEditor::MaskFiles(std::vector<FileEdit> edits, ChangeSet& changes) const {
  if (edits.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(base_.location().ForRequests(context_).ForEach(
      edits.size(), std::ssize(edits) << 12, [&](size_t i) -> Status {
        ARROW_ASSIGN_OR_RAISE(
            const RowSet masked,
            LoadMaskedRows(base_.location(), edits[i].file.deletion_vector, edits[i].file_rows));
        edits[i].gone.Include(masked);
        return Status::OK();
      }));
  DeletionVectorFile vectors(context_);
  for (const FileEdit& edit : edits)
    changes.adds.push_back(vectors.Mask(edit.file, edit.file_rows, edit.gone));
  if (dry_run_) return Status::OK();
  const auto staged = std::make_shared<StagedFiles>(base_.location(), table_);
  ARROW_RETURN_NOT_OK(staged->Put(vectors.path(), vectors.bytes()));
  changes.Take(staged, changes.adds);
  return Status::OK();
}

ReadSet RowEditor::Reads(std::vector<Bound> conditions) const {
  // Other writers' rows cannot be tested by columns that only we have.
  if (!table_->row_schema->Equals(*base_.table()->row_schema)) conditions = {AllOf({})};
  return {std::move(conditions), files_read_};
}

Result<ChangeSet> RowEditor::Finish() {
  ChangeSet changes;
  if (capture_) {
    ARROW_RETURN_NOT_OK(CaptureDeletes(*capture_));
    ARROW_RETURN_NOT_OK(capture_->Finish(changes));
  }
  std::map<Fate, std::vector<FileEdit>> edits;
  for (auto& [path, touched] : touched_) {
    changes.removes.push_back(touched.edit.file);
    edits[FateOf(touched)].push_back(std::move(touched.edit));
  }
  const int64_t masked = std::ssize(edits[Fate::kMask]);
  ARROW_RETURN_NOT_OK(MaskFiles(std::move(edits[Fate::kMask]), changes));
  if (dry_run_) return changes;

  const auto rewritten = std::make_shared<StagedFiles>(base_.location(), with_ids_);
  ARROW_RETURN_NOT_OK(RewriteFiles(context_, edits[Fate::kRewrite], patches_, *rewritten));
  ARROW_ASSIGN_OR_RAISE(const auto added, sink_->Finish());
  changes.Take(rewritten, changes.adds);
  changes.Take(added, changes.adds);
  changes.metrics = {
      {"numAddedFiles", std::ssize(changes.adds) - masked},
      {"numRemovedFiles", std::ssize(changes.removes) - masked},
      {"numDeletionVectorsAdded", masked},
      {"numAddedChangeFiles", std::ssize(changes.change_files)},
      {"numCopiedRows", rewritten->rows() + added->rows() - counts_.inserted - counts_.updated}};
  return changes;
}

}  // namespace ebro
