#include "insight/log_checks.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/progress.h"
#include "log/json_log.h"

namespace ebro {
namespace {

/// A table as its commits alone make it, by other code than a snapshot's.
struct Replay {
  Status Apply(const Location& table, std::string_view kind, std::string_view line) {
    ARROW_ASSIGN_OR_RAISE(const Json action, ParseAction(kind, line));
    if (kind != "add" && kind != "remove") return actions.Apply(kind, action);
    ARROW_ASSIGN_OR_RAISE(const DataFile file, DataFile::Parse(action));
    if (kind == "add") {
      Add(table, file);
    } else if (const auto live = files.find(table.NameOf(file.path));
               live != files.end() && live->second.first == file.VectorId()) {
      bytes -= live->second.second;
      files.erase(live);
    }
    return Status::OK();
  }

  void Add(const Location& table, const DataFile& file) {
    auto& [vector, size] = files[table.NameOf(file.path)];
    vector = file.VectorId();
    bytes += file.size - std::exchange(size, file.size);
  }

  /// What other actions get wrong, in words; empty if nothing. They may have let transactions
  /// expire, and a checksum need not list transactions or domains.
  std::string Compare(const TableActions& other) const {
    const auto definition = [](const TableActions& it) {
      const Metadata metadata = it.metadata.value_or(Metadata());
      return std::tuple(metadata.id, metadata.schema_json, metadata.partition_columns,
                        metadata.properties);
    };
    const auto needs = [](const TableActions& it) {
      Protocol protocol = it.protocol.value_or(Protocol{0, 0});
      std::ranges::sort(protocol.reader_features);
      std::ranges::sort(protocol.writer_features);
      return protocol;
    };
    if (needs(other) != needs(actions)) return "the protocol";
    if (definition(other) != definition(actions)) return "the table's definition";
    for (const auto& [app_id, transaction] : other.transactions) {
      const auto own = actions.transactions.find(app_id);
      if (own == actions.transactions.end() || own->second.version != transaction.version)
        return fmt::format("the application '{}'", app_id);
    }
    for (const auto& [name, domain] : other.domains) {
      const auto own = actions.domains.find(name);
      if (!domain.removed && (own == actions.domains.end() || own->second.removed ||
                              own->second.configuration != domain.configuration))
        return fmt::format("the domain '{}'", name);
    }
    return "";
  }

  TableActions actions;
  std::map<std::string, std::pair<std::string, int64_t>> files;  // With their vectors and sizes.
  int64_t bytes = 0;
};

Result<Replay> ReadCheckpoint(const Context& context, const Location& table,
                              const Checkpoint& checkpoint) {
  Replay replay;
  ARROW_ASSIGN_OR_RAISE(replay.actions, ReadCheckpointActions(context, table, checkpoint));
  ARROW_ASSIGN_OR_RAISE(const FileState state,
                        ReadCheckpointFiles(context, table, checkpoint, Detail::kLayout, false));
  for (const FileBatch& batch : state.live) {
    for (int64_t row = 0; row < batch.size(); ++row) replay.Add(table, batch.Get(row));
  }
  return replay;
}

class LogChecker {
 public:
  LogChecker(const Context& context, const Snapshot& latest, Listing listing, Problems& problems)
      : context_(context),
        latest_(latest),
        table_(latest.location()),
        listing_(std::move(listing)),
        problems_(problems) {}

  Status Run() {
    const auto hint = ReadCheckpointHint(table_);
    if (hint && hint <= latest_.version() && !listing_.checkpoints.contains(*hint))
      problems_.Add("checkpoint", Name(kCheckpointHint),
                    "it names checkpoint {}, which is missing or incomplete", *hint);
    // Only its checksum is left to tell of a newest commit that has been lost.
    const std::string next = LogName(latest_.version() + 1, ".json");
    if (listing_.checksums.contains(latest_.version() + 1) &&
        Is(table_.store().Stat(LogPath(table_, next)).status(), ErrorCode::kFileNotFound))
      problems_.Add("log", Name(next), "the commit is missing, and its checksum is there");
    std::set<int64_t> versions;
    for (const int64_t version : listing_.commits | std::views::keys) versions.insert(version);
    for (const int64_t version : listing_.checkpoints | std::views::keys) versions.insert(version);
    versions.erase(versions.upper_bound(latest_.version()), versions.end());
    Meter meter(context_, "Checking the log", std::ssize(versions));
    int64_t previous = -1;
    for (const int64_t version : versions) {
      ARROW_RETURN_NOT_OK(context_.CheckStop());
      Prefetch(version);
      ARROW_RETURN_NOT_OK(CheckCommit(std::exchange(previous, version), version));
      ARROW_RETURN_NOT_OK(CheckCheckpoint(version));
      CheckChecksum(version);
      meter.Add();
    }
    return Status::OK();
  }

 private:
  static std::string Name(std::string_view file) {
    return fmt::format("{}/{}", kLogDirectory, file);
  }

  void Prefetch(int64_t version) {
    constexpr int kAtOnce = 32;
    if (version < prefetched_) return;
    prefetched_ = version + kAtOnce;
    std::vector<ObjectInfo> files;
    for (const auto* kind : {&listing_.commits, &listing_.checksums}) {
      for (auto it = kind->lower_bound(version); it != kind->lower_bound(prefetched_); ++it)
        files.push_back(it->second);
    }
    PrefetchLogFiles(context_, table_, files);
  }

  Status CheckCommit(int64_t previous, int64_t version) {
    const std::string name = LogName(version, ".json");
    const bool has_commit = listing_.commits.contains(version);
    if (version != previous + 1 || !has_commit) {
      // What a clean-up leaves before the oldest commit is no gap.
      if (replay_ && has_seen_commit_)
        problems_.Add("log", Name(LogName(previous + 1, ".json")), "the commit is missing");
      replay_.reset();
    } else if (version == 0) {
      replay_.emplace();
    }
    if (!has_commit) return Status::OK();
    has_seen_commit_ = true;
    Replay unused;
    Replay& replay = replay_ ? *replay_ : unused;
    const Status status = VisitActions(
        table_, name, [&](auto kind, auto line) { return replay.Apply(table_, kind, line); });
    if (!status.ok()) replay_.reset();
    return problems_.Note("log", Name(name), status);
  }

  /// Readers start from the newest, and time travel needs the oldest. Each of the many in between
  /// would take as long as those two.
  Status CheckCheckpoint(int64_t version) {
    const auto checkpoint = listing_.checkpoints.find(version);
    const auto next = listing_.checkpoints.upper_bound(version);
    if (checkpoint == listing_.checkpoints.end() ||
        (replay_ && next != listing_.checkpoints.end() && next->first <= latest_.version()))
      return Status::OK();
    const std::string name = Name(checkpoint->second.parts[0].name);
    Result<Replay> stored = ReadCheckpoint(context_, table_, checkpoint->second);
    if (!stored.ok()) return problems_.Note("checkpoint", name, stored.status());
    if (!replay_) {
      replay_ = std::move(*stored);
      return Status::OK();
    }
    const std::string wrong =
        stored->files != replay_->files ? "the files" : replay_->Compare(stored->actions);
    if (!wrong.empty())
      problems_.Add("checkpoint", name, "it and the commits disagree on {}", wrong);
    return Status::OK();
  }

  void CheckChecksum(int64_t version) {
    if (!replay_ || !listing_.checksums.contains(version)) return;
    // Old writers' have less in them, and readers pass those over.
    const std::optional<Checksum> checksum = ReadChecksum(table_, version);
    if (!checksum) return;
    const std::string name = Name(LogName(version, ".crc"));
    const auto [files, bytes] = checksum->totals;
    if (files != std::ssize(replay_->files) || bytes != replay_->bytes) {
      problems_.Add("checksum", name, "it counts {} files of {} bytes, and the commits {} of {}",
                    files, bytes, replay_->files.size(), replay_->bytes);
    } else if (const std::string wrong = replay_->Compare(checksum->actions); !wrong.empty()) {
      problems_.Add("checksum", name, "it and the commits disagree on {}", wrong);
    }
  }

  const Context& context_;
  const Snapshot& latest_;
  const Location& table_;
  const Listing listing_;
  Problems& problems_;
  std::optional<Replay> replay_;  // Unset from a gap up to the next checkpoint.
  bool has_seen_commit_ = false;
  int64_t prefetched_ = 0;
};

}  // namespace

Status CheckLog(const Context& context, const Snapshot& latest, Problems& problems) {
  ARROW_ASSIGN_OR_RAISE(Listing listing, Listing::Read(latest.location(), 0));
  return LogChecker(context, latest, std::move(listing), problems).Run();
}

}  // namespace ebro
