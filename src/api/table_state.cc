#include "api/table_state.h"

#include "ebro/catalog.h"
#include "features/generated_columns.h"
#include "log/history.h"
#include "log/managed_log.h"
#include "upkeep/optimize.h"

namespace ebro {
namespace {

Result<Location> Locate(const std::string& path, const Connection& connection, bool may_create) {
  if (!connection.catalog) return Location::Parse(path, connection);
  if (!connection.storage_options.empty() || connection.credentials)
    return Error(ErrorCode::kInvalidArgument, "with a catalog, storage options go to the catalog");
  ARROW_ASSIGN_OR_RAISE(TablePlace place, connection.catalog->Locate(path, may_create));
  ARROW_ASSIGN_OR_RAISE(const Location plain, Location::Parse(place.location, place.connection));
  return place.committer ? ManagedLog::Over(plain, std::move(place.committer)) : plain;
}

}  // namespace

Result<std::shared_ptr<TableHandle::State>> TableHandle::State::Connect(
    const std::string& path, const Connection& connection, const StopToken& stop, bool may_create) {
  const CancellationScope scope(std::make_shared<Cancellation>(stop, Cancellation::GetCurrent()));
  ARROW_ASSIGN_OR_RAISE(Location location, CatchAs(ErrorCode::kInternal, [&] {
                          return Locate(path, connection, may_create);
                        }));
  return std::make_shared<State>(connection, std::make_shared<TableLog>(std::move(location)));
}

Result<WriteReport> TableHandle::State::Change(
    const StopToken& stop,
    const std::function<Result<WriteReport>(const Context&, Session&)>& statement) {
  return Run(stop, [&](const Context& context) -> Result<WriteReport> {
    ARROW_RETURN_NOT_OK(CheckNotPinned());
    if (pending_) return statement(context, *pending_);
    ARROW_ASSIGN_OR_RAISE(WriteReport report, statement(context, auto_commit_));
    AutoCompact(context, *log_, report);
    return report;
  });
}

Result<SnapshotPtr> TableHandle::State::Resolve(const Context& context, const AsOf& as_of) {
  if (const auto* version = std::get_if<int64_t>(&as_of)) return log_->At(context, *version);
  const auto* time = std::get_if<Timestamp>(&as_of);
  if (time == nullptr && pinned_) return pinned_;
  if (time == nullptr && pending_) return pending_->Current(context);
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr latest, log_->Latest(context));
  if (time == nullptr) return latest;
  ARROW_ASSIGN_OR_RAISE(const int64_t version, VersionAt(*latest, *time));
  return log_->At(context, version);
}

Result<ScanPlan> TableHandle::State::Plan(const Context& context, const Query& query,
                                          Detail detail) {
  // What is known of a remote table is most likely all or most of it, so that is read meanwhile.
  const SnapshotPtr known =
      log_->location().is_remote() && !pinned_ && std::holds_alternative<Latest>(query.as_of)
          ? log_->Known()
          : nullptr;
  std::optional<Job<Status>> reading;
  if (known) {
    reading.emplace(log_->location().requests(), [&] {
      known->PrefetchFiles(context);
      return Status::OK();
    });
  }
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot, Resolve(context, query.as_of));
  reading.reset();
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan,
                        ScanPlan::Make(context, *snapshot, snapshot->table(), query.filter, detail,
                                       ImplyGeneratedPartitions));
  if (pending_ && std::holds_alternative<Latest>(query.as_of))
    ARROW_RETURN_NOT_OK(pending_->NoteRead(context, *snapshot, query.filter, plan));
  return plan;
}

Status TableHandle::State::CheckNotPinned() const {
  if (!pinned_) return Status::OK();
  return Error(ErrorCode::kInvalidArgument,
               "this handle is pinned to version {}, so it is read-only; open the table without "
               "a version or time",
               pinned_->version());
}

Result<std::shared_ptr<TableHandle::State>> TableHandle::State::Begin(
    const Context& context, const CommitOptions& options) const {
  ARROW_RETURN_NOT_OK(CheckNotPinned());
  std::shared_ptr<State> state = Share();
  ARROW_ASSIGN_OR_RAISE(state->pending_, PendingCommit::Begin(context, *log_, options));
  return state;
}

}  // namespace ebro
