#include "insight/doctor.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <arrow/array.h>

#include "base/wording.h"
#include "expr/ast.h"
#include "insight/readers.h"
#include "log/clean_up.h"
#include "protocol/features.h"
#include "scan/scanner.h"
#include "sort/ordered_bytes.h"
#include "upkeep/layout.h"
#include "upkeep/vacuum.h"

namespace ebro {
namespace {

std::string ForShell(const std::string& word) {
  const bool is_plain = std::ranges::all_of(word, [](char it) {
    return absl::ascii_isalnum(it) || std::string_view("/._-:@,").contains(it);
  });
  return is_plain ? word : "'" + absl::StrReplaceAll(word, {{"'", R"('\'')"}}) + "'";
}

/// In how many of the ranges the least and the greatest value of each lie, on average.
Result<std::optional<double>> OverlapOf(const TableDefinition& table, const FileList& files,
                                        const ColumnPath& column) {
  std::map<PartitionKey, std::array<std::vector<std::string>, 2>> ends;
  for (const FileBatch& batch : files) {
    ARROW_ASSIGN_OR_RAISE(const Bounds bounds, BoundsOfFiles(table, batch, column));
    ARROW_ASSIGN_OR_RAISE(const auto keys, PartitionKeysOf(table, batch));
    if (!bounds.min) continue;
    const auto least = OrderedBytes({bounds.min}, batch.size());
    const auto greatest = OrderedBytes({bounds.max}, batch.size());
    for (const uint32_t file : ValidRows(*bounds.min)) {
      if (bounds.max->IsNull(file)) continue;
      ends[keys[file]][0].emplace_back(least->GetView(file));
      ends[keys[file]][1].emplace_back(greatest->GetView(file));
    }
  }
  int64_t depths = 0;
  int64_t points = 0;
  for (auto& [key, sides] : ends) {
    for (auto& side : sides) std::ranges::sort(side);
    for (const auto& side : sides) {
      for (const std::string& point : side) {
        depths += (std::ranges::upper_bound(sides[0], point) - sides[0].begin()) -
                  (std::ranges::lower_bound(sides[1], point) - sides[1].begin());
        ++points;
      }
    }
  }
  return points > 0 ? std::optional(1.0 * depths / points) : std::nullopt;
}

class Doctor {
 public:
  Doctor(const Context& context, const SnapshotPtr& snapshot)
      : context_(context), snapshot_(snapshot), table_(*snapshot->table()) {}

  Result<Health> Run() {
    health_.version = snapshot_->version();
    ARROW_RETURN_NOT_OK(MeasureFiles());
    health_.readers = CheckReaders(table_.protocol, has_outside_files_);
    ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Read(snapshot_->location(), 0));
    health_.commits =
        std::distance(listing.commits.begin(), listing.commits.upper_bound(health_.version));
    health_.commits_since_checkpoint = health_.version - snapshot_->segment().checkpoint_version();
    // Nothing can be mended in a table that Ebro may not write to.
    if (!CheckWritable(table_).ok()) return std::move(health_);
    ARROW_RETURN_NOT_OK(CheckLayout());
    ARROW_RETURN_NOT_OK(CheckWaste());
    CheckFeatures();
    return std::move(health_);
  }

 private:
  void Find(std::string problem, std::string_view verb, const std::string& more = "") {
    health_.findings.push_back(
        {std::move(problem),
         fmt::format("ebro {} {}{}{}", verb, ForShell(snapshot_->location().name()),
                     more.empty() ? "" : " ", more)});
  }

  Status MeasureFiles() {
    ARROW_ASSIGN_OR_RAISE(
        const ScanPlan plan,
        ScanPlan::Make(context_, *snapshot_, snapshot_->table(), std::nullopt, Detail::kAll));
    ARROW_ASSIGN_OR_RAISE(health_.rows, CountRows(context_, plan));
    ARROW_ASSIGN_OR_RAISE(health_.partitions, CountPartitions(table_, plan.files));
    health_.file_sizes = {{64 << 10}, {1 << 20}, {16 << 20}, {64 << 20}, {256 << 20}, {}};
    const std::vector<std::string> clustering = table_.ClusteringNames();
    int64_t newest = INT64_MIN;
    for (const FileBatch& batch : plan.files) {
      for (int64_t row = 0; row < batch.size(); ++row) {
        const DataFile file = batch.Get(row);
        has_outside_files_ |= !snapshot_->location().RelativePathOf(file.path);
        ++health_.files;
        health_.bytes += file.size;
        health_.masked_rows += file.masked_rows();
        ++std::ranges::find_if(health_.file_sizes, [&](auto& it) {
            return !it.below || file.size < it.below;
          })->files;
        if (file.clustering_provider && OrderColumnsOf(file) != clustering) ++clustered_otherwise_;
        if (auto names = OrderColumnsOf(file);
            !names.empty() && file.modification_time_ms >= newest) {
          newest = file.modification_time_ms;
          order_ = std::move(names);
          is_sorted_ = IsPlainlySorted(file);
        }
      }
    }
    if (!clustering.empty()) order_ = clustering;
    for (const std::string& name : std::exchange(order_, {})) {
      const Result<ColumnPath> column = ResolvePath(name, *table_.schema);
      if (!column.ok()) continue;
      order_.push_back(name);
      ARROW_ASSIGN_OR_RAISE(const auto overlap, OverlapOf(table_, plan.files, *column));
      if (overlap) health_.overlap[name] = *overlap;
    }
    return Status::OK();
  }

  /// Asks what optimize itself would do, so that a finding is gone once its command has run.
  Status CheckLayout() {
    if (!table_.clustering.empty() && clustered_otherwise_ > 0) {
      Find(fmt::format("{} clustered by other columns",
                       Counted(clustered_otherwise_, "file is", "files are")),
           "optimize", "--full");
      return Status::OK();
    }
    OptimizePlan plan;
    std::string option;
    if (table_.clustering.empty() && !order_.empty()) {
      (is_sorted_ ? plan.sort_by : plan.z_order_by) = order_;
      option = (is_sorted_ ? "--sort-by " : "--z-order-by ") + ForShell(absl::StrJoin(order_, ","));
    }
    ARROW_ASSIGN_OR_RAISE(const Layout layout, PlanOptimize(context_, *snapshot_, plan));
    int64_t files = 0;
    int64_t bytes = 0;
    for (const Bin& bin : layout.bins) {
      std::vector<DataFile> due = bin.files;
      std::erase_if(due, [&](const DataFile& it) {
        return order_.empty() ? it.size >= layout.target_size / 2 : OrderColumnsOf(it) == order_;
      });
      if (order_.empty() && due.size() < 2) continue;
      files += std::ssize(due);
      bytes += SumSizes(due);
    }
    constexpr int64_t kFewFiles = 8;
    if (!order_.empty() && (files >= kFewFiles || bytes * 10 > health_.bytes)) {
      Find(fmt::format("{} to be ordered by {}", Counted(files, "file is", "files are"),
                       absl::StrJoin(order_, ", ")),
           "optimize", option);
    } else if (files >= kFewFiles) {
      Find(fmt::format("{} could be joined", Counted(files, "small file")), "optimize");
    }
    return Status::OK();
  }

  Status CheckWaste() {
    const int64_t stored = health_.rows + health_.masked_rows;
    if (health_.masked_rows * 20 > stored)
      Find(fmt::format("{:.0f}% of the stored rows are masked",
                       100.0 * health_.masked_rows / stored),
           "purge");
    constexpr int64_t kManyCommits = 100;
    if (health_.commits_since_checkpoint > kManyCommits)
      Find(fmt::format("opening the table replays {}",
                       Counted(health_.commits_since_checkpoint, "commit")),
           "checkpoint");
    ARROW_ASSIGN_OR_RAISE(
        const CleanLogReport log,
        CleanLog(context_, *snapshot_, LogCutoffMs(context_, table_), /*dry_run=*/true));
    if (log.files_deleted > 0)
      Find(fmt::format("{} of the log expired", Counted(log.files_deleted, "file")), "clean-log");
    ARROW_ASSIGN_OR_RAISE(health_.reclaimable_bytes, CountReclaimable(context_, snapshot_));
    if (health_.reclaimable_bytes > 0)
      Find(fmt::format("{} is in files that no retained version needs",
                       FormatBytes(health_.reclaimable_bytes)),
           "vacuum");
    return Status::OK();
  }

  /// A feature that is switched off costs readers, and gains nothing.
  void CheckFeatures() {
    for (const char* feature :
         {"columnMapping", "deletionVectors", "typeWidening", "v2Checkpoint"}) {
      if (!Supports(table_.protocol, feature) || IsActive(table_, feature)) continue;
      Find(fmt::format("{} is switched off, yet still shuts some readers out", feature),
           "drop-feature", feature);
    }
  }

  const Context& context_;
  const SnapshotPtr& snapshot_;
  const TableDefinition& table_;
  std::vector<std::string> order_;  // That the table has, or was last given.
  bool is_sorted_ = false;
  int64_t clustered_otherwise_ = 0;
  bool has_outside_files_ = false;
  Health health_;
};

}  // namespace

Result<Health> Examine(const Context& context, const SnapshotPtr& snapshot) {
  return Doctor(context, snapshot).Run();
}

}  // namespace ebro
