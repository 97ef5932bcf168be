#include "upkeep/optimize.h"

#include <algorithm>

#include "log/managed_log.h"
#include "protocol/properties.h"
#include "scan/scan_plan.h"
#include "upkeep/layout.h"
#include "upkeep/past_definition.h"
#include "upkeep/reorder.h"

namespace ebro {
namespace {

using Planner = std::function<Result<Layout>(const Snapshot&)>;

/// One rewrite over all of its attempts. What it has written stays good for as long as the files
/// that it came from do, so a lost race costs only the bins that the winner touched.
class Rewrite {
 public:
  Rewrite(const Context& context, Planner planner, ChangeSet record, bool dry_run)
      : context_(context),
        planner_(std::move(planner)),
        record_(std::move(record)),
        dry_run_(dry_run) {
    record_.data_change = false;
  }

  Result<OptimizeReport> Run(Session& session, const CommitOptions& options) {
    ARROW_ASSIGN_OR_RAISE(const WriteReport committed,
                          session.Run(context_, options, Patience::kToDeadline,
                                      std::bind_front(&Rewrite::Attempt, this)));
    OptimizeReport report = committed.skipped ? OptimizeReport() : report_;
    report.version = committed.version;
    report.dry_run = dry_run_;
    return report;
  }

 private:
  struct Moved {
    Bin bin;
    std::vector<DataFile> new_files;
  };

  Result<Outcome> Attempt(const SnapshotPtr& base) {
    ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
    ARROW_ASSIGN_OR_RAISE(Layout layout, table_ ? PlanAgain(*base) : planner_(*base));
    table_ = base->table();
    ARROW_RETURN_NOT_OK(Write(base->location(), std::move(layout)));

    ChangeSet changes = record_;
    std::set<PartitionKey> partitions;
    report_ = {};
    for (const auto& [bin, new_files] : moved_) {
      changes.removes.insert(changes.removes.end(), bin.files.begin(), bin.files.end());
      changes.adds.insert(changes.adds.end(), new_files.begin(), new_files.end());
      for (const DataFile& file : bin.files) report_.rows_purged += file.masked_rows();
      partitions.insert(bin.key);
    }
    changes.DiscardUnnamed();
    report_.partitions = table_->partition_columns.empty() ? 0 : std::ssize(partitions);
    changes.metrics = {{"numRemovedFiles", report_.files_removed = std::ssize(changes.removes)},
                       {"numAddedFiles", report_.files_added = std::ssize(changes.adds)},
                       {"numRemovedBytes", report_.bytes_removed = SumSizes(changes.removes)},
                       {"numAddedBytes", report_.bytes_added = SumSizes(changes.adds)}};
    return Outcome{std::move(changes)};
  }

  /// Drops the work that other writers have spoilt, and plans that much anew. It takes on nothing
  /// more, or else a stream of appends could keep it from ever ending.
  Result<Layout> PlanAgain(const Snapshot& base) {
    const auto identity = [](const DataFile& file) {
      return std::tuple(file.path, file.VectorId(), file.base_row_id);
    };
    ARROW_ASSIGN_OR_RAISE(const auto state, base.Files(context_, Detail::kAll));
    std::set<decltype(identity({}))> live;
    for (const FileBatch& batch : state->live) {
      for (int64_t row = 0; row < batch.size(); ++row) live.insert(identity(batch.Get(row)));
    }
    const TableDefinition& table = *base.table();
    // A column that has come back, or has its old type again, is not in what was written.
    const bool still_fits =
        table.clustering == table_->clustering &&
        !Redefines({.protocol = table.protocol, .metadata = table.metadata}, *table_);
    std::set<PartitionKey> spoilt;
    std::set<std::string> done;
    std::erase_if(moved_, [&](const Moved& it) {
      const bool holds = still_fits && std::ranges::all_of(it.bin.files, [&](const DataFile& file) {
                           return live.contains(identity(file));
                         });
      if (!holds) spoilt.insert(it.bin.key);
      for (const DataFile& file : holds ? std::span(it.bin.files) : std::span<const DataFile>())
        done.insert(file.path);
      return !holds;
    });
    if (spoilt.empty()) return Layout{};
    ARROW_ASSIGN_OR_RAISE(Layout layout, planner_(base));
    std::erase_if(layout.bins, [&](const Bin& bin) {
      return !spoilt.contains(bin.key) || std::ranges::any_of(bin.files, [&](const DataFile& file) {
        return done.contains(file.path);
      });
    });
    return layout;
  }

  Status Write(const Location& location, Layout layout) {
    if (!dry_run_ && !layout.bins.empty()) {
      ARROW_ASSIGN_OR_RAISE(const DefinitionPtr with_ids, WithRowIds(table_));
      ARROW_ASSIGN_OR_RAISE(FileSettings settings, FileSettings::For(*with_ids, ""));
      settings.target_size = layout.target_size;
      StagedFiles& staged =
          *record_.staged.emplace_back(std::make_shared<StagedFiles>(location, with_ids));
      int64_t bytes = 0;
      for (const Bin& bin : layout.bins) bytes += SumSizes(bin.files);
      const bool sorts = layout.order.kind != RowOrder::Kind::kAsTheyCome;
      Meter meter(context_, sorts ? "Sorting" : "Rewriting", bytes);
      ARROW_RETURN_NOT_OK(
          sorts ? SortFiles(context_, layout.bins, layout.order, settings, staged, meter)
                : JoinFiles(context_, layout.bins, settings, staged, meter));
    }
    for (Bin& bin : layout.bins) {
      std::vector<DataFile> files;
      if (const auto output = std::exchange(bin.output, nullptr)) files = output->files();
      if (!layout.order.columns.empty()) TagCube(context_, *table_, layout.order, files);
      for (DataFile& file : layout.is_purge ? std::span(files) : std::span<DataFile>()) {
        if (OrderColumnsOf(bin.files[0]).empty()) continue;
        file.tags = bin.files[0].tags;
        file.clustering_provider = bin.files[0].clustering_provider;
      }
      moved_.push_back({std::move(bin), std::move(files)});
    }
    return Status::OK();
  }

  const Context& context_;
  const Planner planner_;
  ChangeSet record_;  // With the files that every attempt has staged.
  const bool dry_run_;
  DefinitionPtr table_;  // Of the last attempt.
  std::vector<Moved> moved_;
  OptimizeReport report_;
};

std::string ListRecord(const std::vector<std::string>& names) { return JsonText(names); }

}  // namespace

Result<OptimizeReport> RunOptimize(const Context& context, Session& session,
                                   const OptimizePlan& plan, const CommitOptions& options) {
  ChangeSet record{.operation = "OPTIMIZE",
                   .parameters = {{"predicate", PredicateRecord(plan.filter)},
                                  {"zOrderBy", ListRecord(plan.z_order_by)},
                                  {"auto", "false"}}};
  if (!plan.sort_by.empty()) record.parameters["sortBy"] = ListRecord(plan.sort_by);
  if (plan.full) record.parameters["isFull"] = "true";
  const auto planner = [&](const Snapshot& base) { return PlanOptimize(context, base, plan); };
  return Rewrite(context, planner, std::move(record), options.dry_run).Run(session, options);
}

Result<OptimizeReport> RunPurge(const Context& context, TableLog& log,
                                const std::optional<Filter>& filter, const CommitOptions& options) {
  ChangeSet record{.operation = "REORG",
                   .parameters = {{"predicate", PredicateRecord(filter)}, {"applyPurge", "true"}}};
  AutoCommit session(log);
  const auto planner = [&](const Snapshot& base) { return PlanPurge(context, base, filter); };
  return Rewrite(context, planner, std::move(record), options.dry_run).Run(session, options);
}

void AutoCompact(const Context& context, TableLog& log, const WriteReport& written) {
  const SnapshotPtr known = written.files_added > 0 ? log.Known() : nullptr;
  if (!known || !BooleanProperty(known->table()->properties(), property::kAutoCompact) ||
      !IsPermitted(log.location(), Upkeep::kRewriting))
    return;
  const Status status = CatchAs(ErrorCode::kInternal, [&] {
    AutoCommit session(log);
    const auto planner = [&](const Snapshot& base) { return PlanAutoCompaction(context, base); };
    ChangeSet record{.operation = "OPTIMIZE",
                     .parameters = {{"predicate", "[]"}, {"auto", "true"}}};
    return Rewrite(context, planner, std::move(record), /*dry_run=*/false)
        .Run(session, {})
        .status();
  });
  if (!status.ok()) {
    context.Warn(fmt::format("{}: the write is committed, but compacting after it failed: {}",
                             log.location().name(), status.message()));
  }
}

}  // namespace ebro
