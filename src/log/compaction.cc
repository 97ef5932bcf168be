#include "log/compaction.h"

#include <set>

#include "base/progress.h"
#include "log/json_log.h"

namespace ebro {
namespace {

/// Takes actions newest first, and keeps the last word on each thing, as its writer spelt it.
class Compaction {
 public:
  explicit Compaction(const Location& table) : table_(table) {}

  Status Add(std::string_view kind, std::string_view line) {
    const bool is_file = kind == "add" || kind == "remove";
    if (!is_file && !IsTableAction(kind)) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Json action, ParseAction(kind, line));
    bool is_last = false;
    if (is_file) {
      ARROW_ASSIGN_OR_RAISE(const DataFile file, DataFile::Parse(action));
      const std::string name = table_.NameOf(file.path);
      is_last = settled_.emplace(name, "file " + file.VectorId()).second &&
                (kind == "remove" || settled_.emplace(name, "live").second);
    } else {
      is_last = settled_.emplace(kind, action[kind == "txn" ? "appId" : "domain"].text()).second;
    }
    if (!is_last) return Status::OK();
    lines.BeginObject().Key(kind).Raw(action.Serialize()).EndObject().EndLine();
    ++actions;
    return Status::OK();
  }

  JsonWriter lines;
  int64_t actions = 0;

 private:
  const Location& table_;
  std::set<std::pair<std::string, std::string>> settled_;
};

}  // namespace

Result<CompactLogReport> CompactLog(const Context& context, const Snapshot& latest,
                                    std::optional<int64_t> first, std::optional<int64_t> last,
                                    bool dry_run) {
  const Location& table = latest.location();
  CompactLogReport report{first.value_or(latest.segment().checkpoint_version() + 1),
                          last.value_or(latest.version()), 0, dry_run};
  const int64_t begin = report.first_version;
  const int64_t end = report.last_version;
  if (begin < 0 || end > latest.version() || ((first || last) && begin >= end)) {
    return Error(ErrorCode::kInvalidArgument,
                 "versions {} to {} are not two or more of the commits 0 to {}", begin, end,
                 latest.version());
  }
  if (begin >= end) return report;
  const std::string name = LogName(begin, "." + LogName(end, ".compacted.json"));
  if (table.store().Stat(LogPath(table, name)).ok()) return report;

  constexpr int64_t kAtOnce = 32;
  Compaction compaction(table);
  Meter meter(context, "Compacting the log", end - begin + 1);
  for (int64_t version = end; version >= begin;) {
    std::vector<ObjectInfo> commits;
    while (version >= begin && std::ssize(commits) < kAtOnce)
      commits.push_back({LogName(version--, ".json")});
    ARROW_RETURN_NOT_OK(context.CheckStop());
    PrefetchLogFiles(context, table, commits);
    for (const ObjectInfo& commit : commits) {
      const Status status = VisitActions(
          table, commit.name, std::bind_front(&Compaction::Add, &compaction), Order::kBackward);
      if (Is(status, ErrorCode::kFileNotFound))
        return Error(ErrorCode::kVersionNotFound, "{} has been cleaned from the log", commit.name);
      ARROW_RETURN_NOT_OK(status);
      meter.Add();
    }
  }
  report.actions = compaction.actions;
  if (!dry_run && report.actions > 0)
    ARROW_RETURN_NOT_OK(PutLogFile(table, name, compaction.lines.Finish(), Durability::kSynced));
  return report;
}

}  // namespace ebro
