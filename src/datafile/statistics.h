#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "datafile/row_group_encoder.h"
#include "protocol/table_definition.h"

// The statistics that the log holds for each file.
namespace ebro {

/// Whether the log records a minimum and maximum for a type.
bool HasBounds(const arrow::DataType& type);

/// Which fields of a data file get statistics. Immutable.
struct StatisticsPlan {
  static Result<StatisticsPlan> Make(const TableDefinition& table);

  /// The type of `stats_parsed` in a checkpoint.
  TypePtr StructType() const;

  struct Column {
    std::vector<std::string> names;
    TypePtr type;
    int first_leaf;
  };

  std::vector<Column> columns;  // In the order of the schema.
  int64_t prefix_length = 0;
  bool marks_tight_bounds = false;
};

/// The statistics of some rows of a file.
class FileStatistics {
 public:
  /// Of no rows.
  explicit FileStatistics(const StatisticsPlan& plan);

  struct Summary {
    std::optional<int64_t> nulls;
    ValueRange range{.unknown = true};
  };

  void Include(const EncodedRowGroup& group);
  void Include(int64_t rows, const std::function<Summary(const StatisticsPlan::Column&)>& of);

  int64_t rows() const { return rows_; }
  std::string ToJson() const;

 private:
  const StatisticsPlan* plan_;
  int64_t rows_ = 0;
  std::vector<std::optional<int64_t>> nulls_;
  std::vector<ValueRange> ranges_;
};

/// How many characters of a string the table keeps in its statistics.
int64_t StringPrefixLength(const Properties& properties);

/// A struct type with the fields at these paths. Paths that share a start must be adjacent.
TypePtr NestFields(const std::vector<std::pair<std::vector<std::string>, TypePtr>>& fields);

}  // namespace ebro
