#include "insight/explain.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/type_traits.h>
#include <fmt/ranges.h>

#include "base/progress.h"
#include "base/wording.h"
#include "datafile/footer_pruning.h"
#include "features/generated_columns.h"
#include "insight/filter_parts.h"
#include "ops/statement.h"
#include "protocol/schema.h"
#include "scan/scan_plan.h"

namespace ebro {
namespace {

using Ranges = std::vector<RowRange>;

Ranges Intersect(const Ranges& a, const Ranges& b) {
  Ranges both;
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end();
       ++(x->end < y->end ? x : y)) {
    const RowRange shared{std::max(x->begin, y->begin), std::min(x->end, y->end)};
    if (shared.size() > 0) both.push_back(shared);
  }
  return both;
}

/// The rows of each page of each column. A chunk without an index counts as one page.
Result<Ranges> PagesOf(const ParquetFile& file, int row_group) {
  const auto group = file.footer().RowGroup(row_group);
  Ranges pages;
  for (int leaf = 0; leaf < group->num_columns(); ++leaf) {
    ARROW_ASSIGN_OR_RAISE(const auto index, file.ReadOffsetIndex(*group->ColumnChunk(leaf)));
    pages.push_back({0, group->num_rows()});
    for (size_t page = 1; index && page < index->page_locations().size(); ++page) {
      const int64_t first_row = pages.back().end = index->page_locations()[page].first_row_index;
      pages.push_back({first_row, group->num_rows()});
    }
  }
  return pages;
}

class Explainer {
 public:
  Explainer(const Context& context, const Snapshot& snapshot)
      : context_(context), snapshot_(snapshot), table_(*snapshot.table()) {}

  Result<Explanation> Run(const std::optional<Filter>& filter) {
    if (filter) ARROW_RETURN_NOT_OK(Split(*filter));
    ARROW_ASSIGN_OR_RAISE(ScanPlan plan, ScanPlan::Make(context_, snapshot_, snapshot_.table(),
                                                        std::nullopt, Detail::kStats));
    report_.version = snapshot_.version();
    ARROW_RETURN_NOT_OK(SkipFiles(plan));
    Meter meter(context_, "Reading footers", CountFiles(plan.files));
    for (const FileBatch& files : plan.files) {
      for (size_t i = 0; i < conditions_.size(); ++i)
        ARROW_RETURN_NOT_OK(CountReasons(files, conditions_[i], report_.parts[i]));
      ARROW_RETURN_NOT_OK(SkipWithinFiles(files, meter));
    }
    for (size_t i = 0; i < conditions_.size(); ++i) {
      Explanation::Part& part = report_.parts[i];
      part.why = Why(part, conditions_[i]);
      report_.skipped.partitions += part.skipped.partitions;
      report_.skipped.files += part.skipped.files;
      report_.skipped.row_groups += part.skipped.row_groups;
      report_.skipped.pages += part.skipped.pages;
    }
    return std::move(report_);
  }

 private:
  bool IsOnPartitions(const Bound& condition) const {
    return std::ranges::all_of(TopLevelColumnsOf(condition),
                               [&](int column) { return table_.IsPartitionColumn(column); });
  }

  /// Those on partitions come first, as they do in a scan.
  Status Split(const Filter& filter) {
    const int64_t now = context_.NowMicros();
    ARROW_RETURN_NOT_OK(BindFilter(filter, *table_.schema, now));
    ARROW_ASSIGN_OR_RAISE(const std::vector<Filter> parts, SplitAtAnd(filter));
    int64_t on_partitions = 0;
    for (const Filter& part : parts) {
      ARROW_ASSIGN_OR_RAISE(Bound condition, BindFilter(part, *table_.schema, now));
      // What cannot rule out even a container without rows, no statistics can decide.
      const auto nothing = [](const ColumnPath&) {
        Bounds bounds(1);
        bounds.may_be_null = bounds.may_be_set = {false};
        return bounds;
      };
      ARROW_ASSIGN_OR_RAISE(const RowList kept, MayMatch(condition, {1, nothing}));
      const bool is_early = IsOnPartitions(condition);
      const int64_t at = is_early ? on_partitions++ : std::ssize(conditions_);
      report_.parts.insert(report_.parts.begin() + at,
                           {.condition = FilterText(part), .can_skip = is_early || kept.empty()});
      conditions_.insert(conditions_.begin() + at, std::move(condition));
    }
    return Status::OK();
  }

  Status SkipFiles(ScanPlan& plan) {
    ARROW_ASSIGN_OR_RAISE(int64_t partitions, CountPartitions(table_, plan.files));
    report_.considered = {partitions, CountFiles(plan.files)};
    for (size_t i = 0; i < conditions_.size(); ++i) {
      const int64_t files = CountFiles(plan.files);
      plan.residual.reset();
      ARROW_RETURN_NOT_OK(plan.Restrict(context_, conditions_[i], ImplyGeneratedPartitions));
      ARROW_ASSIGN_OR_RAISE(const int64_t left, CountPartitions(table_, plan.files));
      report_.parts[i].skipped = {std::exchange(partitions, left) - left,
                                  files - CountFiles(plan.files)};
    }
    return Status::OK();
  }

  Status CountReasons(const FileBatch& files, const Bound& condition,
                      Explanation::Part& part) const {
    if (!part.can_skip) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const RowList matching, WhollyMatching(table_, files, condition));
    RowList known = OtherRows(matching, files.size());
    const int64_t undecided = std::ssize(known);
    for (const ColumnPath& path : ColumnsOf(condition)) {
      if (table_.IsPartitionColumn(path[0])) continue;
      ARROW_ASSIGN_OR_RAISE(const Bounds bounds, BoundsOfFiles(table_, files, path));
      std::erase_if(known, [&](uint32_t file) {
        return bounds.may_be_set[file] &&
               (!bounds.min || bounds.min->IsNull(file) || bounds.max->IsNull(file));
      });
    }
    part.files_matching += std::ssize(matching);
    part.files_overlapping += std::ssize(known);
    part.files_without_statistics += undecided - std::ssize(known);
    return Status::OK();
  }

  Status SkipWithinFiles(const FileBatch& files, Meter& meter) {
    const std::set all(table_.partition_columns.begin(), table_.partition_columns.end());
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector partitions,
                          PartitionColumns(table_, files, all));
    const Location& location = snapshot_.location();
    return location.ForRequests(context_).ForEach(files.size(), INT64_MAX, [&](size_t i) -> Status {
      const auto row = static_cast<int64_t>(i);
      meter.Add();
      arrow::ArrayVector constants = partitions;
      for (ArrayPtr& values : constants) values = values ? values->Slice(row, 1) : nullptr;
      ARROW_ASSIGN_OR_RAISE(const FilePtr file, OpenDataFile(location, files.Get(row)));
      return file->Guarded([&] { return SkipWithin(*file, constants); });
    });
  }

  Status SkipWithin(const ParquetFile& file, const arrow::ArrayVector& constants) {
    const auto count = [this](int64_t& counter, int64_t more) {
      std::lock_guard lock(mutex_);
      counter += more;
    };
    RowList groups = AllRows(file.footer().num_row_groups());
    count(report_.considered.row_groups, std::ssize(groups));
    for (size_t i = 0; i < conditions_.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const RowList kept,
                            FooterPruner(file, table_, conditions_[i], constants).RowGroups());
      count(report_.parts[i].skipped.row_groups, std::erase_if(groups, [&](uint32_t it) {
              return !std::ranges::binary_search(kept, it);
            }));
    }
    for (const int group : groups) {
      ARROW_ASSIGN_OR_RAISE(Ranges pages, PagesOf(file, group));
      count(report_.considered.pages, std::ssize(pages));
      Ranges rows = {{0, file.footer().RowGroup(group)->num_rows()}};
      for (size_t i = 0; i < conditions_.size(); ++i) {
        ARROW_ASSIGN_OR_RAISE(const Ranges kept,
                              FooterPruner(file, table_, conditions_[i], constants).Rows(group));
        rows = Intersect(rows, kept);
        count(report_.parts[i].skipped.pages,
              std::erase_if(pages, [&](RowRange page) { return Intersect({page}, rows).empty(); }));
      }
      for (const RowRange range : rows) count(report_.rows_to_test, range.size());
    }
    return Status::OK();
  }

  std::string Why(const Explanation::Part& part, const Bound& condition) const {
    if (!part.can_skip) {
      return "statistics cannot decide it: there is a function round the column, or it is not "
             "compared with a constant or a prefix";
    }
    std::vector<std::string> reasons;
    const auto add = [&](int64_t files, std::string_view reason) {
      if (files > 0) reasons.push_back(fmt::format("in {} {}", Counted(files, "file"), reason));
    };
    const bool has_floats = std::ranges::any_of(ColumnsOf(condition), [&](const ColumnPath& path) {
      return is_floating(FieldsAlong(*table_.schema, path).back()->type()->id());
    });
    add(part.files_matching, "every row matches");
    add(part.files_without_statistics, "the log has no statistics for it");
    add(part.files_overlapping, has_floats ? "the range of values overlaps it, or may hide a NaN"
                                           : "the range of values overlaps it");
    return fmt::to_string(fmt::join(reasons, "; "));
  }

  const Context& context_;
  const Snapshot& snapshot_;
  const TableDefinition& table_;
  std::vector<Bound> conditions_;  // One for each of the report's parts.
  std::mutex mutex_;
  Explanation report_;
};

}  // namespace

Result<Explanation> ExplainScan(const Context& context, const Snapshot& snapshot,
                                const std::optional<Filter>& filter) {
  return Explainer(context, snapshot).Run(filter);
}

}  // namespace ebro
