#include "jobs/finishing.h"

#include <algorithm>

#include <absl/strings/match.h>

#include "features/change_data.h"
#include "jobs/message.h"
#include "log/history.h"
#include "ops/write.h"
#include "protocol/schema.h"
#include "txn/conflicts.h"

namespace ebro {
namespace {

/// The version that a job was committed as, if it was.
Result<std::optional<int64_t>> FindCommit(const Context& context, const SnapshotPtr& latest,
                                          const Message& job) {
  if (!latest || latest->version() <= job.version()) return std::nullopt;
  const int64_t since = latest->version() - job.version();
  ARROW_ASSIGN_OR_RAISE(const auto commits, ReadHistory(context, *latest, since));
  for (const HistoryEntry& commit : commits) {
    if (Json::Parse(commit.commit_info).ValueOr(Json())[kJobKey].string() == job.id())
      return commit.version;
  }
  if (std::ssize(commits) == since) return std::nullopt;
  return Error(ErrorCode::kConflict,
               "commits have been cleaned from the log since the job was planned");
}

Result<std::optional<int64_t>> FindCommit(const Context& context, TableLog& log,
                                          const Message& job) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, log.LatestIfAny(context));
  return FindCommit(context, latest, job);
}

/// Skips a statement once an earlier try at its job has landed, however late.
class OnceSession final : public Session {
 public:
  OnceSession(TableLog& log, const Message& job) : inner_(log), job_(job) {}

  const Location& location() const override { return inner_.location(); }
  Result<SnapshotPtr> Current(const Context& context) override { return inner_.Current(context); }

  Result<WriteReport> Run(const Context& context, const CommitOptions& options, Patience patience,
                          const Attempt& attempt) override {
    return inner_.Run(context, options, patience, [&](const SnapshotPtr& base) -> Result<Outcome> {
      ARROW_ASSIGN_OR_RAISE(const std::optional<int64_t> landed, FindCommit(context, base, job_));
      return landed ? Outcome{.report = {.skipped = true}} : attempt(base);
    });
  }

 private:
  AutoCommit inner_;
  const Message& job_;
};

/// A result. The files of a write may be very many, so all but its first stay text.
struct Part : Message {
  AddLines added;
};

Result<Part> ParsePart(const Message& job, std::string_view text) {
  Part part;
  ARROW_ASSIGN_OR_RAISE(static_cast<Message&>(part), job.ParseOwn(text, "result"));
  if (job.work() != "write" || part.adds.empty()) return part;
  if (!part.lines.ends_with('\n') || std::ranges::count(part.lines, '\n') != std::ssize(part.adds))
    return Error(ErrorCode::kInvalidArgument, "a result is not as its worker made it");
  part.added = {{part.lines}, std::ssize(part.adds), SumSizes(part.adds)};
  part.adds = std::vector{part.adds[0]};
  return part;
}

/// Those that a result has written itself, and not only masked.
std::vector<std::string> NewFilesOf(const Message& result) {
  std::set<std::string_view> old;
  for (const DataFile& file : result.removes) old.insert(file.path);
  std::vector<std::string> paths;
  for (const auto* files : {&result.adds, &result.change_files}) {
    for (const DataFile& file : *files) {
      if (!old.contains(file.path)) paths.push_back(file.path);
    }
  }
  return paths;
}

/// One result for each task and part, in their order.
Result<std::vector<Part>> Choose(const Context& context, const Location& location,
                                 const Message& job, std::span<const std::string_view> texts) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Part> results,
                        context.Map<Part>(texts.size(), INT64_MAX,
                                          [&](size_t i) { return ParsePart(job, texts[i]); }));
  const auto key = [](const Message& it) { return it.header["key"].text(); };
  std::ranges::stable_sort(results, {}, key);
  results.erase(std::ranges::unique(results, {}, key).begin(), results.end());
  const int64_t tasks = std::ranges::count_if(
      results, [&](const Message& it) { return key(it).starts_with("task"); });
  if (tasks != job.header["tasks"].integer()) {
    return Error(ErrorCode::kInvalidArgument, "the job has {} tasks, and there are results of {}",
                 job.header["tasks"].text(), tasks);
  }
  // One look for each shows a job that was aborted, or a worker that wrote to a disk of its own.
  ARROW_RETURN_NOT_OK(
      location.ForRequests(context).ForEach(results.size(), 0, [&](size_t i) -> Status {
        const std::vector<std::string> paths = NewFilesOf(results[i]);
        if (paths.empty()) return Status::OK();
        ARROW_ASSIGN_OR_RAISE(const std::string path, location.Resolve(paths[0]));
        return Annotate(location.store().Stat(path).status(),
                        "the driver cannot see what a worker wrote");
      }));
  return results;
}

Result<IdentityMarks> MarksOf(const TableDefinition& table, std::span<const Part> results) {
  IdentityMarks marks;
  for (const Message& result : results) {
    if (result.header["schema"].is_null()) continue;
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr moved, ParseSchema(result.header["schema"].text()));
    ARROW_RETURN_NOT_OK(marks.Include(table, *moved));
  }
  return marks;
}

int64_t Count(const Message& result, std::string_view name) {
  return result.header[name].integer().value_or(0);
}

Result<WriteReport> CommitWrite(const Context& context, TableLog& log, const Message& job,
                                const SnapshotPtr& base, std::span<const Part> results,
                                const WritePlan& plan) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr planned,
                        Snapshot::Detached(log.location(), job.version(), job.actions, {}));
  StoredRows rows{base ? base->table() : nullptr, planned->table()};
  ARROW_ASSIGN_OR_RAISE(rows.marks, MarksOf(*planned->table(), results));
  for (const Part& result : results) {
    rows.files.Include(result.added);
    rows.count += Count(result, "inserted");
  }
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, ParseSchema(job.header["schema"].text()));
  OnceSession session(log, job);
  return CommitStoredRows(context, session, schema, std::move(rows), plan);
}

/// The tasks changed different files, so their changes are simply joined.
Result<Outcome> JoinResults(const Context& context, const Snapshot& base, std::span<Part> results,
                            bool is_merge) {
  Outcome outcome;
  std::vector<ChangeSet> parts;
  for (Message& result : results) {
    ChangeSet& part = parts.emplace_back(ChangeSet{.adds = std::move(result.adds),
                                                   .removes = std::move(result.removes),
                                                   .change_files = std::move(result.change_files)});
    for (const Json& metric : result.header["metrics"].children())
      part.metrics[metric.key()] = metric.integer().value_or(0);
    outcome.report.rows_inserted += Count(result, "inserted");
    outcome.report.rows_updated += Count(result, "updated");
    outcome.report.rows_deleted += Count(result, "deleted");
  }
  ChangeSet& changes = outcome.changes;
  ARROW_ASSIGN_OR_RAISE(changes, JoinChanges(context, base.location(), base.table(), parts));
  ARROW_ASSIGN_OR_RAISE(const IdentityMarks marks, MarksOf(*base.table(), results));
  Redefine(&base, *base.table(), marks.Applied(*base.table()), changes);
  changes.operation = is_merge ? "MERGE" : "OPTIMIZE";
  changes.data_change = outcome.reads.exact_version = is_merge;
  if (results.empty()) return outcome;
  changes.parameters = results[0].header["parameters"].entries();
  if (is_merge) {
    outcome.reads.conditions = {AllOf({})};
    changes.metrics["numSourceRows"] =
        results.back().header["metrics"]["numSourceRows"].integer().value_or(0);
  }
  return outcome;
}

}  // namespace

Result<WriteReport> CommitJob(const Context& context, TableLog& log, std::string_view job_text,
                              std::span<const std::string_view> results) {
  ARROW_ASSIGN_OR_RAISE(const Message job, Message::Parse(job_text, "job"));
  if (job.work() == "scan")
    return Error(ErrorCode::kInvalidArgument, "a scan has nothing to commit");
  ARROW_ASSIGN_OR_RAISE(const std::optional<int64_t> landed, FindCommit(context, log, job));
  if (landed) return WriteReport{.version = *landed, .skipped = true};
  ARROW_ASSIGN_OR_RAISE(std::vector<Part> chosen, Choose(context, log.location(), job, results));
  ARROW_ASSIGN_OR_RAISE(WritePlan plan, WritePlan::Deserialize(job.header["plan"].text()));
  plan.commit_metadata[kJobKey] = JsonText(job.id());
  SnapshotPtr base = job.version() >= 0 ? log.Known() : nullptr;
  if (job.version() >= 0 && (!base || base->version() != job.version()))
    ARROW_RETURN_NOT_OK(log.At(context, job.version()).Value(&base));
  if (base && base->table()->metadata.id != job.header["table"].string())
    return Error(ErrorCode::kTableReplaced, "another table has taken the place of the job's");
  if (job.work() == "write") return CommitWrite(context, log, job, base, chosen, plan);

  ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
  ARROW_ASSIGN_OR_RAISE(Outcome outcome,
                        AttemptWith(context, base, CommitOptionsOf(plan), [&](const auto&) {
                          return JoinResults(context, *base, chosen, job.work() == "merge");
                        }));
  Result<WriteReport> report = CommitOutcome(context, log, base, std::move(outcome));
  if (!Is(report.status(), ErrorCode::kConflict)) return report;
  ARROW_ASSIGN_OR_RAISE(const std::optional<int64_t> late, FindCommit(context, log, job));
  if (late) return WriteReport{.version = *late, .skipped = true};
  return report;
}

Result<int64_t> AbortJob(const Context& context, TableLog& log, std::string_view job_text,
                         std::span<const std::string_view> results) {
  ARROW_ASSIGN_OR_RAISE(const Message job, Message::Parse(job_text, "job"));
  ARROW_ASSIGN_OR_RAISE(const std::optional<int64_t> landed, FindCommit(context, log, job));
  if (landed) return 0;
  std::vector<std::string> paths;
  for (const std::string_view text : results) {
    ARROW_ASSIGN_OR_RAISE(const Message result, job.ParseOwn(text, "result"));
    std::ranges::move(NewFilesOf(result), std::back_inserter(paths));
  }
  const Location& location = log.location();
  ARROW_RETURN_NOT_OK(
      location.ForRequests(context).ForEach(paths.size(), 0, [&](size_t i) -> Status {
        const std::optional<std::string> path = location.RelativePathOf(paths[i]);
        if (!path || absl::StrContains("/" + *path, "/../"))
          return BadArgument("a result names {}, which is outside the table", paths[i]);
        return location.store().Delete(location.PathOf(*path));
      }));
  return std::ssize(paths);
}

}  // namespace ebro
