#include "datafile/footer_statistics.h"

#include <parquet/statistics.h>

#include "datafile/file_mapping.h"
#include "datafile/physical.h"
#include "datafile/value_sinks.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

std::optional<ValueRange::Value> DecodeBound(const std::string& text,
                                             const parquet::ColumnDescriptor& column) {
  if (column.physical_type() == parquet::Type::BYTE_ARRAY) return text;
  if (std::ssize(text) != WidthOf(column)) return std::nullopt;
  std::array<char, sizeof(__int128)> padded{};
  if (text.empty() || text.copy(padded.data(), padded.size()) < text.size()) return std::nullopt;
  const auto* bytes = reinterpret_cast<const uint8_t*>(padded.data());
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN:
      return __int128{bytes[0]};
    case parquet::Type::INT32:
      return __int128{Load<int32_t>(bytes)};
    case parquet::Type::INT64:
      return __int128{Load<int64_t>(bytes)};
    case parquet::Type::FLOAT:
      return double{Load<float>(bytes)};
    case parquet::Type::DOUBLE:
      return Load<double>(bytes);
    default:
      return ReadBigEndian(bytes, WidthOf(column));
  }
}

FileStatistics::Summary Summarize(const ParquetFile& file, const parquet::RowGroupMetaData& group,
                                  const arrow::DataType& type, const FileField* field) {
  if (field == nullptr) return {group.num_rows(), {}};
  if (!field->is_leaf() || is_nested(type.id())) return {};
  const parquet::ColumnDescriptor& column = *file.footer().schema()->Column(field->column_index);
  const auto stored = group.ColumnChunk(field->column_index);
  EncodedChunk chunk{.levels = stored->num_values()};
  // Bounds in another unit, sign or calendar than the table's would be wrong ones.
  const bool is_plain =
      field->field->type()->Equals(type) && !file.has_julian_dates() &&
      (column.physical_type() == parquet::Type::BYTE_ARRAY) == is_binary_like(type.id());
  if (is_plain && !MayHideNaN(file, column) && TakeStatistics(*stored, column, chunk))
    return {chunk.nulls, chunk.range};
  const auto stats = stored->encoded_statistics();
  return {stats && stats->has_null_count ? std::optional(stats->null_count) : std::nullopt};
}

}  // namespace

ValueRange DecodeRange(const std::string& min, const std::string& max,
                       const parquet::ColumnDescriptor& column) {
  const auto least = DecodeBound(min, column);
  const auto greatest = DecodeBound(max, column);
  return least && greatest ? ValueRange{*least, *greatest, false} : ValueRange{.unknown = true};
}

bool MayHideNaN(const ParquetFile& file, const parquet::ColumnDescriptor& column) {
  return (column.physical_type() == parquet::Type::FLOAT ||
          column.physical_type() == parquet::Type::DOUBLE) &&
         !file.footer().created_by().starts_with(kCreatedBy);
}

bool TakeStatistics(const parquet::ColumnChunkMetaData& stored,
                    const parquet::ColumnDescriptor& column, EncodedChunk& chunk) {
  if (!stored.is_stats_set()) return false;
  const auto stats = stored.encoded_statistics();
  if (!stats->has_null_count) return false;
  chunk.nulls = stats->null_count;
  if (chunk.nulls == chunk.levels) return true;
  chunk.range = stats->has_min && stats->has_max ? DecodeRange(stats->min(), stats->max(), column)
                                                 : ValueRange{.unknown = true};
  // Text may have been cut, by any writer's rule.
  chunk.has_exact_text = stats->is_min_value_exact == true && stats->is_max_value_exact == true;
  const bool is_binary =
      column.physical_type() == parquet::Type::BYTE_ARRAY && !column.logical_type()->is_string();
  return !chunk.range.unknown || is_binary;
}

Result<std::string> StatisticsFromFooter(const ParquetFile& file, const TableDefinition& table,
                                         const StatisticsPlan& plan) {
  return file.Guarded([&]() -> Result<std::string> {
    FileStatistics statistics(plan);
    for (int index = 0; index < file.footer().num_row_groups(); ++index) {
      const auto group = file.footer().RowGroup(index);
      statistics.Include(group->num_rows(), [&](const StatisticsPlan::Column& column) {
        const auto path = table.FindPhysical(column.names);
        if (!path) return FileStatistics::Summary();
        return Summarize(file, *group, *column.type,
                         FileMapping(table, file).Find(file, FieldsAlong(*table.schema, *path)));
      });
    }
    return statistics.ToJson();
  });
}

}  // namespace ebro
