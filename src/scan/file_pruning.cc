#include "scan/file_pruning.h"

#include <arrow/api.h>

#include "base/json_columns.h"
#include "base/value_text.h"
#include "datafile/statistics.h"
#include "expr/kernels.h"
#include "expr/prune.h"
#include "protocol/partition_values.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::Type;
using Names = std::vector<std::string>;

/// Makes a logged bound safe. `direction` is -1 for a minimum and 1 for a maximum.
Result<ArrayPtr> Loosen(const ArrayPtr& bound, int direction, const TableDefinition& table) {
  const TypePtr& type = bound->type();
  Kernel loosen;
  if (type->id() == Type::TIMESTAMP) {
    // Cut to milliseconds, and by some writers towards 1970.
    loosen = RowKernel(type, [direction](int64_t micros) {
      const bool exact = direction < 0 && micros > 0;
      return exact ? micros
                   : std::clamp(micros, INT64_MIN + 999, INT64_MAX - 999) +
                         (int64_t{direction} * 999);
    });
  } else if (type->id() == Type::STRING && direction > 0) {
    // The protocol lets a maximum be a plain prefix. No character starts with this byte.
    const auto cut_at =
        static_cast<size_t>(std::min<int64_t>(32, StringPrefixLength(table.properties())));
    loosen = RowKernel(type, [cut_at](std::string_view text) {
      // Older Sparks ended it with U+FFFD, which is below much, and may have split a character.
      if (text.ends_with("\uFFFD"))
        return std::string(Utf8Prefix(text, static_cast<int64_t>(cut_at / 2) - 1)) + "\xFF";
      return std::string(text) + (text.size() >= cut_at ? "\xFF" : "");
    });
  } else if (type->id() == Type::DECIMAL128 && As<arrow::DecimalType>(*type).precision() > 15) {
    // Some writers pass decimals through a double, or an int64 that saturates.
    loosen =
        RowKernel(type, [direction](arrow::Decimal128 value) -> std::optional<arrow::Decimal128> {
          if (value == (direction > 0 ? INT64_MAX : INT64_MIN)) return std::nullopt;
          return value + (arrow::Decimal128::Abs(value) / 1'000'000'000'000'000 * 2 * direction);
        });
  } else {
    return bound;
  }
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum loosened, loosen({bound}));
  return loosened.make_array();
}

/// The statistics of the columns that a condition reads, parsed in one pass.
class ParsedStats {
 public:
  static Result<ParsedStats> Parse(const TableDefinition& table, const FileBatch& files,
                                   const std::set<ColumnPath>& columns) {
    ParsedStats stats(table, files.size());
    std::vector<std::pair<Names, TypePtr>> bounds;
    std::vector<std::pair<Names, TypePtr>> counts;
    for (const ColumnPath& path : columns) {
      const arrow::FieldVector fields = FieldsAlong(*table.schema, path);
      // Writers disagree on what the null count of a list or map is.
      if (table.IsPartitionColumn(path[0]) || is_nested(fields.back()->type()->id())) continue;
      const Names& names = stats.names_[path] = table.PhysicalNames(path);
      bounds.emplace_back(names, fields.back()->type());
      counts.emplace_back(names, arrow::int64());
    }
    if (counts.empty()) return stats;
    const TypePtr type = arrow::struct_({arrow::field("numRecords", arrow::int64()),
                                         arrow::field("minValues", NestFields(bounds)),
                                         arrow::field("maxValues", NestFields(bounds)),
                                         arrow::field("nullCount", NestFields(counts))});
    ARROW_ASSIGN_OR_RAISE(stats.rows_, ParseJsonObjects(*files.column("stats"), type));
    return stats;
  }

  Result<Bounds> BoundsOf(const ColumnPath& path) const {
    Bounds bounds(count_);
    if (!names_.contains(path)) return bounds;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr records, Get("numRecords", {}));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr nulls, Get("nullCount", names_.at(path)));
    for (int64_t i = 0; i < count_; ++i) {
      const auto null_count = As<arrow::Int64Array>(*nulls)[i];
      bounds.may_be_null[i] = null_count != 0;
      bounds.may_be_set[i] = !null_count || null_count != As<arrow::Int64Array>(*records)[i];
    }
    // The digits of a float are not those of the double that it widens to.
    const FieldPtr field = FieldsAlong(*table_.schema, path).back();
    const bool was_widened =
        field->type()->id() == Type::DOUBLE && !MetadataOf(*field, kTypeChangesKey).is_null();
    if (!HasBounds(*field->type()) || was_widened) return bounds;
    ARROW_ASSIGN_OR_RAISE(bounds.min, Get("minValues", names_.at(path)));
    ARROW_ASSIGN_OR_RAISE(bounds.max, Get("maxValues", names_.at(path)));
    ARROW_ASSIGN_OR_RAISE(bounds.min, Loosen(bounds.min, -1, table_));
    ARROW_ASSIGN_OR_RAISE(bounds.max, Loosen(bounds.max, 1, table_));
    return bounds;
  }

 private:
  ParsedStats(const TableDefinition& table, int64_t count) : table_(table), count_(count) {}

  Result<ArrayPtr> Get(const std::string& section, const Names& names) const {
    std::vector<arrow::FieldRef> path(names.begin(), names.end());
    path.insert(path.begin(), section);
    return arrow::FieldRef(std::move(path)).GetOneFlattened(*rows_);
  }

  const TableDefinition& table_;
  int64_t count_;
  std::map<ColumnPath, Names> names_;
  ArrayPtr rows_;
};

}  // namespace

std::set<int> TopLevelColumnsOf(const Bound& expr) {
  std::set<int> columns;
  for (const ColumnPath& path : ColumnsOf(expr)) columns.insert(path[0]);
  return columns;
}

Result<arrow::ArrayVector> PartitionColumns(const TableDefinition& table, const FileBatch& files,
                                            const std::set<int>& wanted) {
  arrow::ArrayVector columns(table.schema->num_fields());
  for (const int column : table.partition_columns) {
    if (wanted.contains(column))
      ARROW_RETURN_NOT_OK(ParsePartitionValues(table, column, files).Value(&columns[column]));
  }
  return columns;
}

Result<FileBatch> PruneFiles(const TableDefinition& table, const FileBatch& files,
                             const Bound& condition, std::span<const Implied> implied) {
  ARROW_ASSIGN_OR_RAISE(auto constants,
                        PartitionColumns(table, files, TopLevelColumnsOf(condition)));
  ARROW_ASSIGN_OR_RAISE(const ParsedStats stats,
                        ParsedStats::Parse(table, files, ColumnsOf(condition)));
  const auto bounds = [&](const ColumnPath& path) { return stats.BoundsOf(path); };
  ARROW_ASSIGN_OR_RAISE(RowList matching,
                        MayMatch(condition, {files.size(), bounds, std::move(constants)}));
  for (const Implied& test : implied) {
    ARROW_ASSIGN_OR_RAISE(const auto values,
                          PartitionColumns(table, files, TopLevelColumnsOf(test.condition)));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr holds, Evaluate(test.condition, values, files.size()));
    ARROW_ASSIGN_OR_RAISE(const Bounds known,
                          stats.BoundsOf(test.unless_bounded.value_or(ColumnPath())));
    std::erase_if(matching, [&](uint32_t file) {
      return As<arrow::BooleanArray>(*holds)[file] == false &&
             !(known.min && known.min->IsValid(file));
    });
  }
  return files.Take(matching);
}

Result<RowList> WhollyMatching(const TableDefinition& table, const FileBatch& files,
                               const Bound& condition) {
  ARROW_ASSIGN_OR_RAISE(auto constants,
                        PartitionColumns(table, files, TopLevelColumnsOf(condition)));
  ARROW_ASSIGN_OR_RAISE(const ParsedStats stats,
                        ParsedStats::Parse(table, files, ColumnsOf(condition)));
  const auto bounds = [&](const ColumnPath& path) { return stats.BoundsOf(path); };
  return MustMatch(condition, {files.size(), bounds, std::move(constants)});
}

Result<Bounds> BoundsOfFiles(const TableDefinition& table, const FileBatch& files,
                             const ColumnPath& column) {
  ARROW_ASSIGN_OR_RAISE(const ParsedStats stats, ParsedStats::Parse(table, files, {column}));
  return stats.BoundsOf(column);
}

Result<std::vector<PartitionKey>> PartitionKeysOf(const TableDefinition& table,
                                                  const FileBatch& files) {
  std::vector<PartitionKey> keys(files.size());
  for (const int column : table.partition_columns) {
    // Writers spell the same value in several ways, so each is parsed and spelt again.
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, ParsePartitionValues(table, column, files));
    for (int64_t row = 0; row < files.size(); ++row) {
      ARROW_ASSIGN_OR_RAISE(keys[row].emplace_back(), FormatPartitionValue(*values, row));
    }
  }
  return keys;
}

Result<int64_t> CountPartitions(const TableDefinition& table, const FileList& files) {
  if (table.partition_columns.empty()) return 0;
  std::set<PartitionKey> distinct;
  for (const FileBatch& batch : files) {
    ARROW_ASSIGN_OR_RAISE(const auto keys, PartitionKeysOf(table, batch));
    distinct.insert(keys.begin(), keys.end());
  }
  return std::ssize(distinct);
}

Result<ArrayPtr> RecordCounts(const FileBatch& files) {
  ARROW_ASSIGN_OR_RAISE(
      const ArrayPtr stats,
      ParseJsonObjects(*files.column("stats"),
                       arrow::struct_({arrow::field("numRecords", arrow::int64())})));
  return Descend(stats, std::array{0});
}

}  // namespace ebro
