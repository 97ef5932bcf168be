#include "insight/verify.h"

#include <algorithm>

#include "base/progress.h"
#include "features/row_tracking.h"
#include "insight/log_checks.h"
#include "insight/row_checks.h"
#include "protocol/deletion_vector.h"
#include "protocol/features.h"
#include "scan/scan_plan.h"
#include "txn/state_files.h"
#include "upkeep/file_swap.h"

namespace ebro {
namespace {

constexpr const char* kMissing = "missing_file";

Status CheckFile(const Context& context, const Snapshot& snapshot, const DataFile& file, bool deep,
                 Problems& problems) {
  const Location& table = snapshot.location();
  DataFile unsized = file;
  unsized.size = 0;  // Or a remote store would take the log's word for it.
  ARROW_ASSIGN_OR_RAISE(const FilePtr parquet, OpenDataFile(table, unsized));
  if (parquet->size() != file.size)
    problems.Add("file", file.path, "it has {} bytes, and the log says {}", parquet->size(),
                 file.size);
  if (const auto records = file.CountRecords(); records && records != parquet->rows())
    problems.Add("statistics", file.path, "it has {} rows, and the log says {}", parquet->rows(),
                 *records);
  const Status masked = LoadMaskedRows(table, file.deletion_vector, parquet->rows()).status();
  if (!masked.ok()) return problems.Note("deletion_vector", file.path, masked);
  return deep ? CheckRowsOf(context, snapshot, file, problems) : Status::OK();
}

Status CheckRowIds(const Snapshot& snapshot, const std::vector<DataFile>& files,
                   Problems& problems) {
  if (!IsActive(*snapshot.table(), "rowTracking")) return Status::OK();
  std::multimap<int64_t, const DataFile*> by_first_id;
  for (const DataFile& file : files) {
    if (file.base_row_id) by_first_id.emplace(*file.base_row_id, &file);
    if (!file.base_row_id) problems.Add("row_ids", file.path, "it has no row ids");
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t highest, HighestRowId(&snapshot));
  __int128 next = 0;
  for (const auto& [first, file] : by_first_id) {
    const int64_t rows = file->CountRecords().value_or(0);
    if (rows == 0) continue;
    if (first < next) problems.Add("row_ids", file->path, "its row ids are another file's too");
    next = std::max(next, __int128{first} + rows);
    if (__int128{first} + rows - 1 > highest)
      problems.Add("row_ids", file->path, "its row ids pass the high-water mark, {}", highest);
  }
  return Status::OK();
}

/// Yields the files that are missing.
Result<std::vector<DataFile>> CheckFiles(const Context& context, const Snapshot& snapshot,
                                         bool deep, Problems& problems, int64_t& count) {
  ARROW_ASSIGN_OR_RAISE(const auto state, snapshot.Files(context, Detail::kAll));
  ARROW_RETURN_NOT_OK(problems.Note("log", kLogDirectory,
                                    CountPartitions(*snapshot.table(), state->live).status()));
  const std::vector<DataFile> files = ListFiles(state->live);
  count = std::ssize(files);
  ARROW_RETURN_NOT_OK(
      problems.Note("row_ids", kLogDirectory, CheckRowIds(snapshot, files, problems)));
  ARROW_ASSIGN_OR_RAISE(const auto missing, FindMissing(context, snapshot.location(), files));
  Meter meter(context, "Checking files", SumSizes(files));
  // Each file that is decoded takes a morsel's worth of memory.
  ARROW_RETURN_NOT_OK((deep ? context : snapshot.location().ForRequests(context))
                          .ForEach(files.size(), INT64_MAX, [&](size_t i) {
                            const Status status =
                                missing[i] ? Status::OK()
                                           : CheckFile(context, snapshot, files[i], deep, problems);
                            meter.Add(files[i].size);
                            return problems.Note("file", files[i].path, status);
                          }));
  std::vector<DataFile> lost;
  for (size_t i = 0; i < files.size(); ++i) {
    if (!missing[i]) continue;
    problems.Add(kMissing, lost.emplace_back(files[i]).path, "{} is missing",
                 missing[i] == files[i].path ? "it" : "its deletion vector " + *missing[i]);
  }
  return lost;
}

Status CheckState(const Snapshot& snapshot, Problems& problems) {
  const Location& table = snapshot.location();
  for (const auto& [name, number] : StateFilesOf(snapshot.actions())) {
    if (number == kNoStateFile) continue;
    const std::string path = StatePath(number);
    ARROW_RETURN_NOT_OK(problems.Note(
        "state", path, ExplainMissingState(table.store().Stat(table.PathOf(path)).status())));
  }
  return Status::OK();
}

}  // namespace

bool Verification::ok() const { return std::ranges::all_of(problems, &Problem::repaired); }

Result<Verification> RunVerify(const Context& context, TableLog& log, const SnapshotPtr& snapshot,
                               const VerifyPlan& plan) {
  if (plan.dry_run && !plan.repair)
    return Error(ErrorCode::kInvalidArgument,
                 "only a repair changes anything, and so has a dry run");
  Verification report{.version = snapshot->version()};
  Problems problems;
  ARROW_RETURN_NOT_OK(CheckLog(context, *snapshot, problems));
  ARROW_RETURN_NOT_OK(CheckState(*snapshot, problems));
  Result<std::vector<DataFile>> lost =
      CheckFiles(context, *snapshot, plan.deep, problems, report.files_checked);
  ARROW_RETURN_NOT_OK(problems.Note("log", kLogDirectory, lost.status()));
  report.problems = std::move(problems.all);
  std::ranges::stable_sort(report.problems, {}, &Verification::Problem::file);

  Outcome repair{{.removes = std::move(lost).ValueOr({}), .operation = "FSCK"}};
  report.files_lost = std::ssize(repair.changes.removes);
  for (const DataFile& file : repair.changes.removes) {
    const std::optional<int64_t> rows = file.CountRecords();
    report.rows_lost = rows && report.rows_lost
                           ? std::optional(*report.rows_lost + *rows - file.masked_rows())
                           : std::nullopt;
  }
  if (!plan.repair || plan.dry_run || report.files_lost == 0) return report;
  ARROW_RETURN_NOT_OK(CheckChangeable(snapshot.get()));
  repair.changes.metrics = {{"numRemovedFiles", report.files_lost}};
  ARROW_ASSIGN_OR_RAISE(const WriteReport committed,
                        CommitOutcome(context, log, snapshot, std::move(repair)));
  report.version = committed.version;
  for (Verification::Problem& problem : report.problems)
    problem.repaired = problem.kind == kMissing;
  return report;
}

}  // namespace ebro
