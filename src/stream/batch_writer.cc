#include "stream/batch_writer.h"

#include <arrow/record_batch.h>

#include "ingest/file_rows.h"
#include "ops/merge.h"
#include "ops/write.h"
#include "ops/write_definition.h"
#include "protocol/schema.h"
#include "stream/apply_changes.h"

namespace ebro {
namespace {

/// Checks the job's place before each attempt at a statement, and adds the batch to its outcome.
class RecordingSession final : public Session {
 public:
  RecordingSession(Session& inner, JobPlace& place, const SinkCheckpoint& batch)
      : inner_(inner), place_(place), batch_(batch) {}

  const Location& location() const override { return inner_.location(); }
  Result<SnapshotPtr> Current(const Context& context) override { return inner_.Current(context); }

  Result<WriteReport> Run(const Context& context, const CommitOptions& options, Patience patience,
                          const Attempt& attempt) override {
    const auto recorded = [&](const SnapshotPtr& base) -> Result<Outcome> {
      ARROW_ASSIGN_OR_RAISE(const bool is_replay, place_.IsReplay(context, base.get(), batch_));
      if (is_replay) return Outcome{.report = {.skipped = true}};
      ARROW_ASSIGN_OR_RAISE(Outcome outcome, attempt(base));
      ARROW_RETURN_NOT_OK(place_.Record(context, location(), base.get(), batch_, outcome));
      return outcome;
    };
    ARROW_ASSIGN_OR_RAISE(WriteReport report, inner_.Run(context, options, patience, recorded));
    if (!report.skipped) place_.Committed(report.version);
    return report;
  }

 private:
  Session& inner_;
  JobPlace& place_;
  const SinkCheckpoint& batch_;
};

Result<Outcome> NoRows(const SnapshotPtr& base) {
  if (!base) {
    return Error(ErrorCode::kTableNotFound,
                 "there is no table, and a batch without columns cannot make one; create it first, "
                 "or give an empty table");
  }
  ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
  return Outcome{{.operation = "STREAMING UPDATE"}};
}

Result<SchemaPtr> SchemaOf(const Context& context, const Data& data, bool truncate_nanoseconds) {
  const auto* source = std::get_if<FileSource>(&data);
  if (source == nullptr) return std::get<0>(data).get().schema();
  ARROW_ASSIGN_OR_RAISE(const auto files,
                        FileRows::Open(context, *source, nullptr, truncate_nanoseconds));
  ARROW_ASSIGN_OR_RAISE(const auto rows, files->Read(/*needs_rows=*/false));
  return rows->schema();
}

}  // namespace

Result<std::shared_ptr<BatchWriter>> BatchWriter::Make(SinkOptions options) {
  WritePlan& plan = options.plan;
  ChangesPlan& upsert = options.upsert;
  ARROW_RETURN_NOT_OK(plan.Check());
  ARROW_RETURN_NOT_OK(
      Annotate(CheckCommitOptions({.app_transaction = {{options.name}}}), "the job's name"));
  if (plan.dry_run || plan.app_transaction || plan.if_version)
    return BadArgument("a sink takes no dry_run, app_transaction or if_version");
  if (plan.mode != WriteMode::kAppend && plan.mode != WriteMode::kOverwrite &&
      plan.mode != WriteMode::kOverwriteWithSchema)
    return BadArgument("a sink appends, upserts or overwrites");
  if (!upsert.keys.empty() && plan.mode != WriteMode::kAppend)
    return BadArgument("a sink with keys upserts, so it cannot overwrite");
  if (upsert.keys.empty() && !upsert.sequence_by.empty())
    return BadArgument("sequence_by needs keys");
  if (upsert.sequence_by.empty() && (upsert.delete_when || upsert.history))
    return BadArgument("delete_when and history need sequence_by");
  upsert.merge_schema = plan.merge_schema = upsert.merge_schema || plan.merge_schema;
  upsert.truncate_nanoseconds = plan.truncate_nanoseconds =
      upsert.truncate_nanoseconds || plan.truncate_nanoseconds;
  return std::shared_ptr<BatchWriter>(new BatchWriter(std::move(options)));
}

Result<std::optional<SinkCheckpoint>> BatchWriter::LastCheckpoint(const Context& context,
                                                                  TableLog& log) {
  std::lock_guard lock(mutex_);
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, log.LatestIfAny(context));
  return place_.Resume(context, latest.get());
}

/// A merge needs a table, so a missing one is first made without rows.
Result<WriteReport> BatchWriter::Upsert(const Context& context, Session& plain, Session& recording,
                                        const Data& data) const {
  const ChangesPlan& upsert = options_.upsert;
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, plain.Current(context));
  if (base) {
    ARROW_RETURN_NOT_OK(
        DefineForWrite(context, base->table(), *base->table()->row_schema, options_.plan));
  } else {
    WritePlan creation = options_.plan;
    creation.mode = WriteMode::kIgnore;
    creation.merge_schema = false;
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema,
                          SchemaOf(context, data, upsert.truncate_nanoseconds));
    for (const auto* names : {&upsert.keys, &upsert.sequence_by}) {
      for (const std::string& name : *names)
        ARROW_RETURN_NOT_OK(RequireColumn(*schema, name, ErrorCode::kInvalidArgument));
    }
    ARROW_RETURN_NOT_OK(RunWrite(context, plain, schema, nullptr, creation));
  }
  const CommitOptions commit{.commit_metadata = options_.plan.commit_metadata};
  if (!upsert.sequence_by.empty()) return RunApplyChanges(context, recording, data, upsert, commit);
  return RunKeyedMerge(context, recording, data,
                       {.keys = upsert.keys,
                        .merge_schema = upsert.merge_schema,
                        .truncate_nanoseconds = upsert.truncate_nanoseconds},
                       commit);
}

Result<WriteReport> BatchWriter::Write(const Context& context, Session& session,
                                       const std::optional<Data>& data, SinkCheckpoint checkpoint) {
  constexpr size_t kLongestCheckpoint = 1 << 20;
  if (checkpoint.batch_id < 0) return BadArgument("a batch id cannot be negative");
  if (checkpoint.json.size() > kLongestCheckpoint)
    return BadArgument("a checkpoint can take 1 MiB at most");
  ARROW_ASSIGN_OR_RAISE(const Json parsed,
                        Annotate(Json::Parse(checkpoint.json), "the checkpoint"));
  checkpoint.json = parsed.Serialize();

  std::lock_guard lock(mutex_);
  RecordingSession recording(session, place_, checkpoint);
  const WritePlan& plan = options_.plan;
  if (!data)
    return recording.Run(context, {.commit_metadata = plan.commit_metadata}, Patience::kEndless,
                         NoRows);
  if (!options_.upsert.keys.empty()) return Upsert(context, session, recording, *data);
  return RunWrite(context, recording, *data, plan);
}

}  // namespace ebro
