#include "stream/job_place.h"

#include <absl/strings/numbers.h>

#include "log/commit_range.h"
#include "txn/state_files.h"

namespace ebro {

Result<JobPlace::Stored> JobPlace::Load(const Snapshot& base, int64_t file) const {
  if (file == kNoStateFile) return Stored();
  const Result<std::string> text =
      base.location().store().Get(base.location().PathOf(StatePath(file)));
  ARROW_RETURN_NOT_OK(ExplainMissingState(text.status()));
  const Json json = Json::Parse(*text).ValueOr(Json());
  const auto batch_id = json["batchId"].integer();
  const auto read_version = json["readVersion"].integer();
  if (!batch_id || !read_version || json["name"].string() != name_)
    return Error(ErrorCode::kCorruptTable, "{}, which holds the place of the job '{}', is damaged",
                 StatePath(file), name_);
  const bool is_own = json["tableId"].string() == base.table()->metadata.id;
  return Stored{file,
                {{*batch_id, json["checkpoint"].Serialize()}},
                is_own ? std::clamp<int64_t>(*read_version, -1, base.version()) : -1,
                !is_own};
}

/// Other engines restore rows and leave application transactions be, so the job would never write
/// the undone batches again. A restore by Ebro to before theirs sets that right.
Status JobPlace::CheckRestores(const Context& context, const Snapshot& base) {
  if (!stored_.last || stored_.sound_version >= base.version()) return Status::OK();
  const int64_t first = stored_.sound_version + 1;
  ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Read(base.location(), first));
  std::optional<int64_t> foreign;
  const auto look = [&](const LoggedCommit& commit) {
    if (commit.info["operation"].string() != "RESTORE") {
      if (stored_.is_inherited && StateFileOf(commit.actions, StateName()) == stored_.file)
        foreign.reset();
      return Status::OK();
    }
    int64_t target = 0;
    if (!commit.info["engineInfo"].text().starts_with("Ebro/")) {
      foreign = foreign.value_or(commit.version);
    } else if (absl::SimpleAtoi(commit.info["operationParameters"]["version"].text(), &target) &&
               target < foreign) {
      foreign.reset();
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(
      VisitCommits(context, base, listing, first, base.version(), look, Adds::kSkipped));
  if (foreign) {
    return Error(
        ErrorCode::kRestoredElsewhere,
        "version {} is another engine's RESTORE, which did not take the job '{}' back with the "
        "rows; restore the table with Ebro to a version before that one",
        *foreign, name_);
  }
  stored_.sound_version = base.version();
  return Status::OK();
}

Status JobPlace::Refresh(const Context& context, const Snapshot* base) {
  if (base == nullptr) return Status::OK();
  ARROW_RETURN_NOT_OK(CheckKeepsState(base->table()->properties()));
  const int64_t file = StateFileOf(base->actions(), StateName());
  if (file != stored_.file) ARROW_RETURN_NOT_OK(Load(*base, file).Value(&stored_));
  const auto counted = base->actions().transactions.find(name_);
  const int64_t count =
      counted != base->actions().transactions.end() ? counted->second.version : -1;
  if (count != (stored_.last ? stored_.last->batch_id : -1)) {
    return Error(ErrorCode::kInvalidArgument,
                 "another application's transactions have the id '{}'; give the job another name",
                 name_);
  }
  return CheckRestores(context, *base);
}

Result<std::optional<SinkCheckpoint>> JobPlace::Resume(const Context& context,
                                                       const Snapshot* base) {
  ARROW_RETURN_NOT_OK(Refresh(context, base));
  resumed_from_ = stored_.file;
  return stored_.last;
}

Result<bool> JobPlace::IsReplay(const Context& context, const Snapshot* base,
                                const SinkCheckpoint& batch) {
  ARROW_RETURN_NOT_OK(Refresh(context, base));
  const std::optional<SinkCheckpoint>& last = stored_.last;
  if (last && batch.batch_id < last->batch_id) return true;
  const bool is_last = last && batch.batch_id == last->batch_id;
  // Under another checkpoint it had other rows, so skipping it could lose some.
  if (is_last ? batch.json != last->json : resumed_from_.value_or(stored_.file) != stored_.file) {
    return Error(ErrorCode::kConflict, "{} the job '{}' {}; resume from its last checkpoint",
                 is_last ? "under another checkpoint," : "through another copy of it or a restore,",
                 name_,
                 last ? fmt::format("is at batch {}", last->batch_id) : "is back at its start");
  }
  resumed_from_ = stored_.file;
  return is_last;
}

Status JobPlace::Record(const Context& context, const Location& table, const Snapshot* base,
                        const SinkCheckpoint& batch, Outcome& outcome) {
  ChangeSet& changes = outcome.changes;
  const Metadata& metadata =
      changes.actions.metadata ? *changes.actions.metadata : base->table()->metadata;
  ARROW_RETURN_NOT_OK(CheckKeepsState(metadata.properties));
  const int64_t read_version = base != nullptr ? base->version() : -1;
  JsonWriter json;
  json.BeginObject()
      .Field("name", name_)
      .Field("batchId", batch.batch_id)
      .Field("tableId", metadata.id)
      .Field("readVersion", read_version);
  ARROW_ASSIGN_OR_RAISE(const auto file, CreateStateFile(context, table, StateName(), changes));
  ARROW_RETURN_NOT_OK(file->Append(json.Key("checkpoint").Raw(batch.json).EndObject().Finish()));
  ARROW_RETURN_NOT_OK(file->Close());

  changes.actions.transactions[name_] = {name_, batch.batch_id, context.clock().NowMs()};
  changes.user_metadata["jobName"] = JsonText(name_);
  changes.user_metadata["batchId"] = std::to_string(batch.batch_id);
  changes.user_metadata["checkpoint"] = batch.json;
  outcome.reads.app_ids.insert({name_, StateAppId(StateName())});
  recorded_ = {StateFileOf(changes.actions, StateName()), batch, read_version};
  return Status::OK();
}

void JobPlace::Committed(int64_t version) {
  stored_ = recorded_;
  resumed_from_ = stored_.file;
  if (stored_.sound_version + 1 == version) stored_.sound_version = version;
}

}  // namespace ebro
