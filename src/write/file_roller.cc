#include "write/file_roller.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/compression.h>

#include "protocol/partition_values.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

/// Void is never stored, so what consists only of it, or repeats it, cannot be.
Status CheckStorable(const TableDefinition& table, const arrow::Schema& file_schema) {
  std::string name;
  const auto is_void = [](const arrow::Field& field) {
    return field.type()->id() == arrow::Type::NA;
  };
  const auto repeats_void = [&](const arrow::Field& field) {
    name = field.name();
    return is_list_like(field.type()->id()) && AnyField(field.type()->fields(), is_void);
  };
  const auto is_hollow = [&](const arrow::Field& field) {
    name = field.name();
    return field.type()->id() == arrow::Type::STRUCT && field.type()->num_fields() == 0;
  };
  if (AnyField(table.schema->fields(), repeats_void) || AnyField(file_schema.fields(), is_hollow)) {
    return Error(ErrorCode::kSchemaMismatch,
                 "'{}' cannot be stored, as what it holds has no type; give it one", name);
  }
  if (file_schema.num_fields() > 0) return Status::OK();
  return Error(ErrorCode::kSchemaMismatch,
               "rows need a column that has a type and is not a partition column");
}

}  // namespace

Result<FileSettings> FileSettings::For(const TableDefinition& table, std::string_view directory) {
  const Properties& properties = table.properties();
  const SchemaPtr schema = table.FileSchema();
  ARROW_RETURN_NOT_OK(CheckStorable(table, *table.DataSchema()));
  ARROW_ASSIGN_OR_RAISE(auto format, FileFormat::Make(schema, properties));
  ARROW_ASSIGN_OR_RAISE(StatisticsPlan statistics, StatisticsPlan::Make(table));
  const int64_t prefix_length = std::clamp<int64_t>(
      IntegerProperty(properties, property::kRandomPrefixLength).value_or(2), 1, 32);
  const bool mapped = table.mapping != ColumnMapping::kNone;
  // A partition directory would name a column, whose name may change.
  const bool randomizes = BooleanProperty(properties, property::kRandomizePrefixes) ||
                          (mapped && !table.partition_columns.empty());
  const SchemaPtr physical = table.PhysicalSchema();
  std::vector<int> columns;
  for (const FieldPtr& field : schema->fields())
    columns.push_back(physical->GetFieldIndex(field->name()));
  return FileSettings{std::string(directory),
                      mapped ? physical : nullptr,
                      std::move(format),
                      std::move(columns),
                      std::move(statistics),
                      TargetFileSize(properties),
                      randomizes ? prefix_length : 0};
}

int64_t FileSettings::RowGroupBytes(const Context& context) const {
  // Smaller chunks would cost more in headers and dictionaries than they hold.
  constexpr int64_t kUsual = 32 << 20;
  constexpr int64_t kPerColumn = 128 << 10;
  return std::min({std::max(kUsual, kPerColumn * format->parquet_schema->num_columns()),
                   context.window_bytes() / 2, target_size});
}

ArrayPtr FileSettings::AsStored(const ArrayPtr& values, int column) const {
  return renamed ? Relabel(*values, renamed->field(column)->type()) : values;
}

Status FileRoller::Write(int64_t turn, arrow::RecordBatchVector rows, bool close) {
  for (BatchPtr& batch : settings_.renamed ? std::span(rows) : std::span<BatchPtr>()) {
    arrow::ArrayVector columns = batch->columns();
    for (int i = 0; i < batch->num_columns(); ++i) columns[i] = settings_.AsStored(columns[i], i);
    batch = arrow::RecordBatch::Make(settings_.renamed, batch->num_rows(), std::move(columns));
  }
  if (rows.empty()) return Write(turn, EncodedRowGroup(), close);
  ARROW_ASSIGN_OR_RAISE(EncodedRowGroup group,
                        EncodeRowGroup(context_, *settings_.format, std::move(rows)));
  return Write(turn, std::move(group), close);
}

Status FileRoller::Write(int64_t turn, EncodedRowGroup rows, bool close) {
  // Whoever brings the row group whose turn it is also writes those that were waiting for it.
  std::lock_guard lock(mutex_);
  waiting_.emplace(turn, Encoded{std::move(rows), close});
  for (; const auto next = waiting_.extract(next_turn_); ++next_turn_)
    ARROW_RETURN_NOT_OK(Append(next.mapped()));
  return Status::OK();
}

Status FileRoller::WriteInTurn(EncodedRowGroup rows) {
  std::lock_guard lock(mutex_);
  return Append({std::move(rows), /*close=*/false});
}

Status FileRoller::Append(const Encoded& encoded) {
  if (encoded.group.rows > 0) {
    if (!file_) ARROW_RETURN_NOT_OK(Open());
    ARROW_RETURN_NOT_OK(file_->writer.Append(encoded.group));
    file_->statistics.Include(encoded.group);
  }
  // In a wide table, the footer outgrows the memory before the file reaches its target size.
  const bool is_full = file_ && (file_->writer.size() >= settings_.target_size ||
                                 file_->writer.metadata_bytes() >= context_.window_bytes() / 2);
  return file_ && (encoded.close || is_full) ? Close() : Status::OK();
}

Status FileRoller::Open() {
  const TableDefinition& table = *staged_.table();
  std::string path = settings_.directory;
  if (settings_.random_prefix_length > 0) {
    path += fmt::format("{:016x}{:016x}", context_.options().random(), context_.options().random())
                .substr(0, settings_.random_prefix_length) +
            "/";
  } else {
    for (size_t i = 0; i < key_.size(); ++i)
      path += PartitionDirectory(table.schema->field(table.partition_columns[i])->name(), key_[i]);
  }
  const Codec codec = settings_.format->codec;
  path += fmt::format(
      "part-{:05}-{}-c000{}.parquet", finished_.size(), context_.NewUuid(),
      codec == Codec::UNCOMPRESSED ? "" : "." + arrow::util::Codec::GetCodecAsString(codec));
  ARROW_ASSIGN_OR_RAISE(auto object, staged_.Create(path));
  const auto output = [object = object.get()](std::string_view bytes) {
    return object->Append(bytes);
  };
  file_ = std::make_unique<OpenFile>(OpenFile{std::move(path), std::move(object),
                                              FileWriter(settings_.format, output),
                                              FileStatistics(settings_.statistics)});
  return Status::OK();
}

Status FileRoller::Close() {
  const std::unique_ptr<OpenFile> file = std::move(file_);
  ARROW_RETURN_NOT_OK(file->writer.Finish());
  ARROW_RETURN_NOT_OK(file->object->Close());
  const TableDefinition& table = *staged_.table();
  DataFile finished{.path = EncodePath(file->path),
                    .size = file->writer.size(),
                    .modification_time_ms = context_.clock().NowMs(),
                    .stats = file->statistics.ToJson()};
  for (size_t i = 0; i < key_.size(); ++i) {
    finished
        .partition_values[table.PhysicalName(*table.schema->field(table.partition_columns[i]))] =
        key_[i];
  }
  finished_.push_back(finished);
  staged_.Add(std::move(finished), file->statistics.rows());
  return Status::OK();
}

}  // namespace ebro
