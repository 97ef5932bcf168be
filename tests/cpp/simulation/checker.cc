#include "checker.h"

#include <algorithm>
#include <map>

#include <arrow/api.h>
#include <fmt/format.h>
#include <simdjson.h>

namespace ebro::simulation {
namespace {

using Kind = Operation::Kind;
using Answer = Operation::Answer;

/// The table as it would be if the operations ran one after another.
struct Model {
  /// Yields the rows inserted, updated and deleted.
  std::array<int64_t, 3> Apply(const Operation& operation) {
    const int64_t before = std::ssize(rows);
    const int64_t given = std::ssize(operation.rows);
    const auto remove = [&](const auto& is_picked) {
      return static_cast<int64_t>(std::erase_if(rows, is_picked));
    };
    switch (operation.kind) {
      case Kind::kUpdate: {
        const Rows old = rows;
        const int64_t count =
            remove([&](const Row& row) { return row.first % 3 == operation.key; });
        for (const auto& [id, n] : old) {
          if (id % 3 == operation.key) rows.emplace(id, n + 1);
        }
        return {0, count, 0};
      }
      case Kind::kDelete:
        return {0, 0, remove([&](const Row& row) { return row.first % 5 == operation.key; })};
      case Kind::kUpsert: {
        const int64_t count = remove([&](const Row& row) {
          return std::ranges::contains(operation.rows, row.first, &Row::first);
        });
        rows.insert(operation.rows.begin(), operation.rows.end());
        return {given - count, count, 0};
      }
      case Kind::kOverwrite:
        rows = operation.rows;
        return {given, 0, before};
      case Kind::kTally:
        rows.emplace(operation.rows.begin()->first, before);
        return {1, 0, 0};
      case Kind::kAppendOnce:
      case Kind::kBatch: {
        int64_t& last = operation.kind == Kind::kBatch ? batch : job;
        if (last >= operation.key) return {};
        last = operation.key;
        break;
      }
      case Kind::kOptimize:
      case Kind::kRestore:  // That takes an earlier model.
        return {};
      case Kind::kAppend:
        break;
    }
    rows.insert(operation.rows.begin(), operation.rows.end());
    return {given, 0, 0};
  }

  Rows rows;
  int64_t job = -1;
  int64_t batch = -1;
};

class Checker {
 public:
  Checker(World& world, const History& history)
      : world_(world),
        store_(*world.faultless()),
        history_(history),
        findings_(history.surprises) {}

  std::vector<std::string> Run() {
    ReadLog();
    CheckAnswers();
    CheckReadings();
    CheckFiles();
    if (!states_.empty()) CheckRows();
    return findings_;
  }

 private:
  struct File {
    int64_t size;
    std::string vector;  // Tells a file's deletion vectors apart.
  };

  template <typename... Args>
  void Expect(bool holds, fmt::format_string<Args...> finding, Args&&... args) {
    if (!holds) findings_.push_back(fmt::format(finding, std::forward<Args>(args)...));
  }

  void ReadLog() {
    const std::string log = world_.root() + "/_delta_log/";
    auto commits = store_.deleted_commits;
    for (const ObjectInfo& file : store_.List(world_.root() + "/_delta_log", "").ValueOrDie()) {
      if (TimedStore::IsCommit(file.name))
        commits.emplace(log + file.name, *store_.Get(log + file.name));
    }
    for (const auto& [path, bytes] : commits) {
      Expect(path == fmt::format("{}{:020}.json", log, states_.size()), "{} is out of turn", path);
      states_.push_back(states_.empty() ? Model() : states_.back());
      times_ms_.push_back(store_.times_ms[path]);
      const simdjson::padded_string text(bytes);
      for (auto line : parser_.parse_many(text)) ReadAction(line.value());
    }
  }

  void Replay(int64_t number) {
    Expect(versions_.emplace(number, std::ssize(states_) - 1).second, "op {} is in the log twice",
           number);
    const Operation& operation = history_.operations.at(number);
    counts_[number] = states_.back().Apply(operation);
    if (operation.kind == Kind::kRestore) states_.back() = states_.at(operation.key);
  }

  void ReadAction(simdjson::dom::element line) {
    const int64_t version = std::ssize(states_) - 1;
    if (const auto info = line["commitInfo"]; info.error() == simdjson::SUCCESS) {
      if (!std::string_view(info["operation"]).starts_with("VACUUM")) Replay(info["op"]);
      if (int64_t time = 0; info["inCommitTimestamp"].get(time) == simdjson::SUCCESS)
        Expect(time > std::exchange(time_, time), "the time of version {} goes back", version);
    } else if (const auto removed = line["remove"]; removed.error() == simdjson::SUCCESS) {
      const auto file = live_.find(std::string(removed["path"]));
      const bool is_live =
          file != live_.end() && file->second.vector == VectorOf(removed.value_unsafe());
      Expect(is_live, "version {} removes a file that is not live", version);
      if (is_live) live_.erase(file);
    } else if (const auto added = line["add"]; added.error() == simdjson::SUCCESS) {
      const std::string path(added["path"]);
      Expect(live_.emplace(path, File{added["size"], VectorOf(added.value_unsafe())}).second,
             "{} is live twice", path);
      if (int64_t first = 0;
          added["baseRowId"].get(first) == simdjson::SUCCESS && numbered_.insert(path).second) {
        Expect(first >= next_row_id_, "row ids overlap at version {}", version);
        simdjson::dom::parser stats;
        next_row_id_ = first + int64_t{stats.parse(std::string(added["stats"]))["numRecords"]};
      }
    }
  }

  static std::string VectorOf(simdjson::dom::element file) {
    const auto vector = file["deletionVector"];
    if (vector.error() != simdjson::SUCCESS) return "";
    return fmt::format("{}@{}", std::string(vector["pathOrInlineDv"]), int64_t{vector["offset"]});
  }

  void CheckAnswers() {
    for (int64_t number = 0; number < std::ssize(history_.operations); ++number) {
      const Operation& operation = history_.operations[number];
      const bool is_logged = versions_.contains(number);
      if (operation.answer == Answer::kFailed)
        Expect(!is_logged, "op {} failed, yet is in the log", number);
      if (operation.answer != Answer::kAcknowledged) continue;
      const WriteReport& report = operation.report;
      const std::array reported = {report.rows_inserted, report.rows_updated, report.rows_deleted};
      Expect(report.version >= operation.newest_before, "op {} ran on a stale version", number);
      if (operation.kind == Kind::kRestore) {
        Expect(report.version < std::ssize(states_) &&
                   states_[report.version].rows == states_.at(operation.key).rows,
               "op {} did not restore", number);
      } else if (is_logged) {
        Expect(versions_[number] == report.version, "op {} was told the wrong version", number);
        Expect(counts_[number] == reported, "op {} did not do what it would have done alone",
               number);
      } else if (reported != std::array<int64_t, 3>{}) {
        Expect(false, "acknowledged op {} is not in the log", number);
      } else if (report.version < std::ssize(states_)) {
        Expect(Model(states_[report.version]).Apply(operation) == reported,
               "op {} had work to do, and did none", number);
      }
    }
  }

  void CheckReadings() {
    for (const auto& [newest, rows] : history_.readings) {
      const auto later =
          std::span(states_).subspan(std::clamp<int64_t>(newest, 0, std::ssize(states_)));
      Expect(std::ranges::contains(later, rows, &Model::rows),
             "a reader saw rows that no version from {} on has", newest);
    }
  }

  void CheckFiles() {
    for (const auto& [path, file] : live_) {
      const auto found = store_.Stat(world_.root() + "/" + path);
      Expect(found.ok() && found->size == file.size, "the live file {} is missing or cut short",
             path);
    }
  }

  void CheckRows() {
    const Connection connection{*Engine::Make({.threads = 1,
                                               .memory_limit = 1 << 30,
                                               .stores = {{"true", world_.faultless()}},
                                               .deterministic = true})};
    const Status status = [&]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const DeltaTable table, DeltaTable::Open("true://" + world_.root(),
                                                                     {.connection = connection}));
      ARROW_ASSIGN_OR_RAISE(const auto rows, table.Read({.row_ids = !numbered_.empty()}));
      Expect(RowsOf(*rows) == states_.back().rows, "the rows are not those of the log's order");
      std::set<int64_t> ids;
      for (const auto& chunk :
           numbered_.empty() ? arrow::ArrayVector() : rows->column(2)->chunks()) {
        for (const auto id : static_cast<const arrow::Int64Array&>(*chunk))
          Expect(ids.insert(id.value_or(-1)).second, "two rows have one id");
      }
      ARROW_ASSIGN_OR_RAISE(const DeltaSink sink,
                            DeltaSink::Open(table.location(), {"sink"}, connection));
      ARROW_ASSIGN_OR_RAISE(const auto last, sink.LastCheckpoint());
      Expect((last ? last->json : "-1") == std::to_string(states_.back().batch),
             "the sink has lost its place");
      CheckPast(table);
      return Status::OK();
    }();
    Expect(status.ok(), "the table cannot be read: {}", status.message());
  }

  /// A version that was the latest within the retention must be there. An older one may be gone.
  void CheckPast(const DeltaTable& table) {
    for (int64_t version = 0; version + 1 < std::ssize(states_); ++version) {
      const auto rows = table.Read({.query = {.as_of = version}});
      const bool is_kept =
          !history_.forces_vacuums &&
          times_ms_[version + 1] > store_.last_write_ms - kRetentionMs + kMostSkewMs;
      Expect(rows.ok() || !is_kept, "version {} is gone too soon: {}", version,
             rows.status().message());
      Expect(!rows.ok() || RowsOf(**rows) == states_[version].rows, "version {} has other rows",
             version);
    }
  }

  World& world_;
  TimedStore& store_;
  const History& history_;
  std::vector<std::string> findings_;
  simdjson::dom::parser parser_;

  std::vector<Model> states_;  // These two by version.
  std::vector<int64_t> times_ms_;
  std::map<int64_t, int64_t> versions_;  // These two by operation.
  std::map<int64_t, std::array<int64_t, 3>> counts_;
  std::map<std::string, File> live_;
  std::set<std::string> numbered_;
  int64_t next_row_id_ = 0;
  int64_t time_ = 0;
};

}  // namespace

std::vector<std::string> Check(World& world, const History& history) {
  try {
    return Checker(world, history).Run();
  } catch (const simdjson::simdjson_error& error) {
    return {fmt::format("a commit is damaged: {}", error.what())};
  }
}

}  // namespace ebro::simulation
