#include "txn/committer.h"

#include "log/log_files.h"
#include "log/managed_log.h"
#include "protocol/features.h"

namespace ebro {
namespace {

/// A catalog commits exactly those tables whose protocol says so.
Status CheckRoute(const Location& table, const Snapshot* base, const Stamp& stamp) {
  const Protocol& protocol =
      stamp.actions.protocol ? *stamp.actions.protocol : base->table()->protocol;
  if (Supports(protocol, kCatalogManaged) == (table.managed() != nullptr)) return Status::OK();
  return Error(ErrorCode::kUnsupportedFeature, "{}",
               table.managed() != nullptr
                   ? "a table that its catalog manages must keep the feature catalogManaged"
                   : "only a catalog can make a table with the feature catalogManaged; write the "
                     "rows to a new table instead");
}

Proposal ProposalOf(const Snapshot* base, const Stamp& stamp, int64_t size) {
  Proposal proposal{{stamp.version, stamp.timestamp_ms,
                     LogName(stamp.version, fmt::format(".{}.json", stamp.transaction_id)), size},
                    stamp.actions.protocol,
                    stamp.actions.metadata};
  if (base != nullptr && proposal.metadata) {
    for (const auto& [key, value] : base->table()->properties()) {
      if (!proposal.metadata->properties.contains(key)) proposal.removed_properties.push_back(key);
    }
  }
  for (const auto& [name, domain] : stamp.actions.domains)
    proposal.domains[name] = domain.removed ? std::nullopt : std::optional(domain.configuration);
  return proposal;
}

}  // namespace

Result<std::optional<ObjectInfo>> Publish(const Context& context, const Location& table,
                                          const Snapshot* base, const Stamp& stamp,
                                          std::string_view text) {
  ARROW_RETURN_NOT_OK(CheckRoute(table, base, stamp));
  const int64_t version = stamp.version;
  constexpr int kMaxAttempts = 12;
  constexpr int64_t kTimeoutMs = 120'000;
  const std::string name = LogName(version, ".json");
  const std::string path = LogPath(table, name);
  const Durability durability = version == 0 ? Durability::kSyncedWithParents : Durability::kSynced;
  const int64_t deadline = context.clock().NowMs() + kTimeoutMs;
  // The deadline also ends a request that is in progress, with its retries.
  const CancellationScope scope(std::make_shared<Cancellation>(
      StopToken(), Cancellation::GetCurrent(),
      std::chrono::steady_clock::now() + std::chrono::milliseconds(kTimeoutMs)));
  ObjectInfo ours{name, std::ssize(text)};
  const auto keep = [&](std::string_view bytes) {
    if (table.cache() != nullptr) table.cache()->Keep(name, bytes);
  };
  const auto claim = [&] {
    ManagedLog* managed = table.managed();
    return managed != nullptr ? managed->Propose(ProposalOf(base, stamp, ours.size), text)
                              : table.store().Claim(path, text, durability);
  };
  Status status;
  for (int attempt = 0;
       attempt < kMaxAttempts && (attempt == 0 || context.clock().NowMs() < deadline); ++attempt) {
    if (attempt > 1 && !context.CheckStop().ok()) break;
    if (attempt > 0) context.BackOff(attempt);
    // Sending it again is safe: the same bytes go to the same name, and at most one copy lands.
    status = CatchAs(ErrorCode::kOutcomeUnknown, [&] { return claim().Value(&ours.etag); });
    if (status.ok()) {
      keep(text);
      return ours;
    }
    if (attempt == 0 && !Is(status, ErrorCode::kFileExists) &&
        !Is(status, ErrorCode::kOutcomeUnknown) && !Is(status, ErrorCode::kOutOfMemory))
      return status;
    // Even "exists" is doubtful, as a store's own retry may have met our first copy.
    const auto stored = CatchAs(ErrorCode::kIo, [&] { return table.store().Get(path); });
    if (!stored.ok()) continue;
    keep(*stored);
    if (*stored != text) return std::nullopt;
    status = table.store().Sync(table.PathOf(kLogDirectory), {&name, 1});
    if (status.ok()) return ours;
  }
  return Error(ErrorCode::kOutcomeUnknown,
               "version {} may or may not have been committed ({}); look at the history before "
               "writing the same rows again",
               version, status.message());
}

}  // namespace ebro
