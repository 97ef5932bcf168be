#pragma once

#include "ebro/upkeep.h"
#include "log/snapshot.h"
#include "write/compactor.h"

// Which files are worth rewriting, and how. Each plan finds nothing in what it has itself written.
namespace ebro {

struct RowOrder {
  enum class Kind : uint8_t { kAsTheyCome, kSorted, kZOrder, kHilbert };

  Kind kind = Kind::kAsTheyCome;
  std::vector<ColumnPath> columns;
};

struct Layout {
  RowOrder order;
  int64_t target_size;
  std::vector<Bin> bins;
  /// Each bin is one file, whose rows stay together and in their order.
  bool is_purge = false;
};

Result<Layout> PlanOptimize(const Context& context, const Snapshot& base, const OptimizePlan& plan);

/// Only the partitions in which many small files have gathered.
Result<Layout> PlanAutoCompaction(const Context& context, const Snapshot& base);

Result<Layout> PlanPurge(const Context& context, const Snapshot& base,
                         const std::optional<Filter>& filter);

/// Marks files as sorted together, with the tags by which Spark knows such a cube.
void TagCube(const Context& context, const TableDefinition& table, const RowOrder& order,
             std::span<DataFile> files);

/// The columns that a file's tags say it is sorted by.
std::vector<std::string> OrderColumnsOf(const DataFile& file);

/// Whether that is by one column after another, and not along a curve.
bool IsPlainlySorted(const DataFile& file);

}  // namespace ebro
