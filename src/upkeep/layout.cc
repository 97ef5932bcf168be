#include "upkeep/layout.h"

#include <algorithm>
#include <ranges>

#include <arrow/array.h>

#include "datafile/file_mapping.h"
#include "features/clustering.h"
#include "features/generated_columns.h"
#include "protocol/properties.h"
#include "protocol/schema.h"
#include "scan/scan_plan.h"
#include "sort/curve.h"

namespace ebro {
namespace {

using Kind = RowOrder::Kind;
using Files = std::vector<DataFile>;

constexpr const char* kCubeTag = "ZCUBE_ID";
constexpr const char* kColumnsTag = "ZCUBE_ZORDER_BY";
constexpr const char* kCurveTag = "ZCUBE_ZORDER_CURVE";
constexpr const char* kProvider = "liquid";

/// A cube of a clustered table that is this large is finished.
constexpr int64_t kFullCubeBytes = int64_t{100} << 30;

std::optional<std::string> TagOf(const DataFile& file, const char* name) {
  const auto found = file.tags.find(name);
  return found == file.tags.end() ? std::nullopt : found->second;
}

const char* CurveName(Kind kind) {
  return std::array{"", "linear", "zorder", "hilbert"}[static_cast<size_t>(kind)];
}

std::vector<std::string> NamesOf(const TableDefinition& table, const RowOrder& order) {
  std::vector<std::string> names;
  for (const ColumnPath& path : order.columns) names.push_back(table.NameOf(path));
  return names;
}

/// The files that may match, and are smaller than `below` or have masked rows, by partition.
Result<std::vector<Bin>> PartitionsOf(const Context& context, const Snapshot& base,
                                      const std::optional<Filter>& filter, int64_t below) {
  ARROW_ASSIGN_OR_RAISE(
      const ScanPlan plan,
      ScanPlan::Make(context, base, base.table(), filter, Detail::kAll, ImplyGeneratedPartitions));
  std::map<PartitionKey, Files> partitions;
  for (const FileBatch& batch : plan.files) {
    ARROW_ASSIGN_OR_RAISE(const auto keys, PartitionKeysOf(*base.table(), batch));
    const ArrayPtr sizes = batch.column("size");
    for (int64_t row = 0; row < batch.size(); ++row) {
      if (As<arrow::Int64Array>(*sizes)[row] < below || batch.deletion_vector(row))
        partitions[keys[row]].push_back(batch.Get(row));
    }
  }
  std::vector<Bin> bins;
  for (auto& [key, files] : partitions) {
    // Rows that came together are often asked for together.
    std::ranges::stable_sort(files, {}, &DataFile::modification_time_ms);
    bins.push_back({key, std::move(files)});
  }
  return bins;
}

Result<RowOrder> ChooseOrder(const TableDefinition& table, const OptimizePlan& plan) {
  const auto refuse = [](const char* why) { return MakeError(ErrorCode::kInvalidArgument, why); };
  const bool names_order = !plan.z_order_by.empty() || !plan.sort_by.empty();
  if (!plan.z_order_by.empty() && !plan.sort_by.empty())
    return refuse("give a Z-order or a sort order, not both");
  if (!table.clustering.empty()) {
    if (names_order)
      return refuse("the table is clustered, and so has its order; to change that, alter it");
    ARROW_ASSIGN_OR_RAISE(auto columns, ResolveOrder(table, table.ClusteringNames()));
    if (columns.size() != table.clustering.size() || columns.size() > Curve::kMostColumns)
      return Error(ErrorCode::kCorruptTable, "the table is clustered by columns that it lacks");
    return RowOrder{Kind::kHilbert, std::move(columns)};
  }
  if (plan.full) return refuse("a full optimize is for a clustered table, and this is none");
  if (!names_order) return RowOrder();
  if (plan.z_order_by.size() > Curve::kMostColumns)
    return Error(ErrorCode::kInvalidArgument, "a Z-order has at most {} columns",
                 Curve::kMostColumns);
  ARROW_ASSIGN_OR_RAISE(auto columns,
                        ResolveOrder(table, plan.sort_by.empty() ? plan.z_order_by : plan.sort_by));
  return RowOrder{plan.sort_by.empty() ? Kind::kZOrder : Kind::kSorted, std::move(columns)};
}

/// A partition's files, by what an order makes of them.
struct Cubes {
  Cubes(const TableDefinition& table, const RowOrder& order, Files files, bool full) {
    const bool clusters = order.kind == Kind::kHilbert;
    const std::vector<std::string> names = NamesOf(table, order);
    std::map<std::string, Files> by_id;
    for (DataFile& file : files) {
      const bool is_in_order = OrderColumnsOf(file) == names &&
                               (clusters ? file.clustering_provider == kProvider
                                         : TagOf(file, kCurveTag) == CurveName(order.kind));
      if (is_in_order && !file.deletion_vector) {
        by_id[TagOf(file, kCubeTag).value_or("")].push_back(std::move(file));
      } else if (full || is_in_order || !file.clustering_provider) {
        loose.push_back(std::move(file));
      }
    }
    for (Files& cube : by_id | std::views::values) {
      if (!clusters || SumSizes(cube) < kFullCubeBytes) sorted.push_back(std::move(cube));
    }
    std::ranges::stable_sort(sorted, {}, [](const Files& cube) { return SumSizes(cube); });
  }

  /// How many of the smallest are sorted anew with the loose files: those that make up at most a
  /// quarter of the result. So a row is rewritten only as often as its cube can grow fourfold.
  size_t CountWorthJoining() const {
    size_t count = 0;
    int64_t bytes = SumSizes(loose);
    for (size_t i = 0; i < sorted.size() && !loose.empty(); bytes += SumSizes(sorted[i++])) {
      if (SumSizes(sorted[i]) * 3 <= bytes + (bytes / 8)) count = i + 1;
    }
    return count;
  }

  Files loose;
  std::vector<Files> sorted;  // Smallest first.
};

void AddSorting(const TableDefinition& table, Bin partition, bool full, Layout& layout) {
  Cubes cubes(table, layout.order, std::move(partition.files), full);
  const size_t joined = full ? cubes.sorted.size() : cubes.CountWorthJoining();
  if (cubes.loose.empty() && joined <= 1) return;
  for (Files& cube : std::span(cubes.sorted).first(joined))
    std::ranges::move(cube, std::back_inserter(cubes.loose));
  int64_t room = 0;
  for (DataFile& file : cubes.loose) {
    if (room <= 0) {
      layout.bins.push_back({partition.key});
      room = layout.order.kind == Kind::kHilbert ? 2 * kFullCubeBytes : INT64_MAX;
    }
    room -= file.size;
    layout.bins.back().files.push_back(std::move(file));
  }
}

/// Whether a file stores a field that the table has dropped, or has widened since.
bool HasLeftovers(const FileMapping& mapping, const arrow::DataType& stored,
                  const arrow::Field& field, bool was_widened) {
  const arrow::DataType& type = *field.type();
  if (IsVariant(type) || stored.id() == arrow::Type::NA) return false;
  was_widened = was_widened || !MetadataOf(field, kTypeChangesKey).is_null();
  if (!is_nested(type.id()) || stored.id() != type.id())
    return was_widened && TypeName(stored) != TypeName(type);
  const arrow::FieldVector parts = ChildrenOf(stored);
  const arrow::FieldVector children = ChildrenOf(type);
  size_t found = 0;
  for (int i = 0; i < std::ssize(children); ++i) {
    const std::optional<int> part = IsStruct(type) ? mapping.Match(parts, *children[i]) : i;
    if (!part) continue;
    ++found;
    if (HasLeftovers(mapping, *parts[*part]->type(), *children[i], was_widened && !IsStruct(type)))
      return true;
  }
  return found < parts.size();
}

Result<bool> HasLeftovers(const Snapshot& base, const DataFile& file) {
  const TableDefinition& table = *base.table();
  ARROW_ASSIGN_OR_RAISE(const FilePtr parquet, OpenDataFile(base.location(), file));
  // Hidden columns hold no user's data. Any writer's have these names.
  arrow::FieldVector stored = parquet->fields();
  std::erase_if(stored, [&](const FieldPtr& it) {
    return (it->name().starts_with("_row-") || it->name() == "_change_type") &&
           !FindField(table.schema->fields(), it->name());
  });
  return HasLeftovers(FileMapping(table, *parquet), arrow::StructType(stored),
                      arrow::Field("", arrow::struct_(table.schema->fields())), false);
}

}  // namespace

Result<Layout> PlanOptimize(const Context& context, const Snapshot& base,
                            const OptimizePlan& plan) {
  const TableDefinition& table = *base.table();
  Layout layout{.target_size = plan.target_size.value_or(TargetFileSize(table.properties()))};
  if (layout.target_size < 1)
    return Error(ErrorCode::kInvalidArgument, "the target size must be at least 1 byte");
  ARROW_ASSIGN_OR_RAISE(layout.order, ChooseOrder(table, plan));
  const bool compacts = layout.order.kind == Kind::kAsTheyCome;
  // New files reach the target, all but the last. So at most one of them is small again.
  ARROW_ASSIGN_OR_RAISE(
      std::vector<Bin> partitions,
      PartitionsOf(context, base, plan.filter, compacts ? layout.target_size / 2 : INT64_MAX));
  for (Bin& partition : partitions) {
    if (!compacts) {
      AddSorting(table, std::move(partition), plan.full || layout.order.kind != Kind::kHilbert,
                 layout);
    } else if (partition.files.size() > 1 || partition.files[0].deletion_vector) {
      layout.bins.push_back(std::move(partition));
    }
  }
  return layout;
}

Result<Layout> PlanAutoCompaction(const Context& context, const Snapshot& base) {
  constexpr int64_t kLeastFiles = 50;
  Layout layout{.target_size = TargetFileSize(base.table()->properties())};
  if (const auto totals = base.totals(); totals && totals->files < kLeastFiles) return layout;
  const int64_t small = layout.target_size / 2;
  ARROW_ASSIGN_OR_RAISE(layout.bins, PartitionsOf(context, base, std::nullopt, small));
  for (Bin& bin : layout.bins) {
    std::erase_if(bin.files, [&](const DataFile& file) {
      return file.size >= small || file.clustering_provider || TagOf(file, kCubeTag);
    });
  }
  std::erase_if(layout.bins, [](const Bin& bin) { return std::ssize(bin.files) < kLeastFiles; });
  return layout;
}

Result<Layout> PlanPurge(const Context& context, const Snapshot& base,
                         const std::optional<Filter>& filter) {
  const TableDefinition& table = *base.table();
  const bool needs_footers = table.mapping != ColumnMapping::kNone ||
                             AnyField(table.schema->fields(), [](const arrow::Field& field) {
                               return !MetadataOf(field, kTypeChangesKey).is_null();
                             });
  ARROW_ASSIGN_OR_RAISE(std::vector<Bin> partitions,
                        PartitionsOf(context, base, filter, needs_footers ? INT64_MAX : INT64_MIN));
  Layout layout{.target_size = TargetFileSize(table.properties()), .is_purge = true};
  for (Bin& partition : partitions) {
    for (DataFile& file : partition.files)
      layout.bins.push_back({partition.key, {std::move(file)}});
  }
  Meter meter(context, "Reading footers", needs_footers ? std::ssize(layout.bins) : 0);
  ARROW_RETURN_NOT_OK(base.location().ForRequests(context).ForEach(
      layout.bins.size(), INT64_MAX, [&](size_t i) -> Status {
        Files& files = layout.bins[i].files;
        meter.Add();
        ARROW_ASSIGN_OR_RAISE(const bool is_due,
                              files[0].deletion_vector ? true : HasLeftovers(base, files[0]));
        if (!is_due) files.clear();
        return Status::OK();
      }));
  std::erase_if(layout.bins, [](const Bin& bin) { return bin.files.empty(); });
  return layout;
}

void TagCube(const Context& context, const TableDefinition& table, const RowOrder& order,
             std::span<DataFile> files) {
  const NullableStrings tags = {{kCubeTag, context.NewUuid()},
                                {kColumnsTag, JsonText(NamesOf(table, order))},
                                {kCurveTag, CurveName(order.kind)}};
  for (DataFile& file : files) {
    file.tags = tags;
    if (order.kind == Kind::kHilbert) file.clustering_provider = kProvider;
  }
}

bool IsPlainlySorted(const DataFile& file) {
  return TagOf(file, kCurveTag) == CurveName(Kind::kSorted);
}

std::vector<std::string> OrderColumnsOf(const DataFile& file) {
  const auto list = TagOf(file, kColumnsTag);
  return list ? Json::Parse(*list).ValueOr(Json()).strings() : std::vector<std::string>();
}

}  // namespace ebro
