#include "protocol/file_batch.h"

#include <arrow/array.h>
#include <arrow/type.h>

#include "protocol/schema.h"

namespace ebro {
namespace {

std::optional<std::string> StringAt(const ArrayPtr& column, int64_t row) {
  if (!column || column->IsNull(row)) return std::nullopt;
  return As<arrow::StringArray>(*column).GetString(row);
}

template <typename Array = arrow::Int64Array>
std::optional<int64_t> IntegerAt(const ArrayPtr& column, int64_t row) {
  if (!column || column->IsNull(row)) return std::nullopt;
  return As<Array>(*column).Value(row);
}

NullableStrings MapAt(const ArrayPtr& column, int64_t row) {
  NullableStrings entries;
  if (!column || column->IsNull(row)) return entries;
  const auto& maps = As<arrow::MapArray>(*column);
  for (int64_t i = maps.value_offset(row); i < maps.value_offset(row + 1); ++i) {
    entries[StringAt(maps.keys(), i).value_or("")] = StringAt(maps.items(), i);
  }
  return entries;
}

}  // namespace

TypePtr FileBatch::TypeAt(Detail detail) {
  using arrow::field, arrow::int32, arrow::int64, arrow::utf8;
  const TypePtr strings = MapOf(utf8(), utf8(), true);
  const TypePtr vector = arrow::struct_(
      {field("storageType", utf8()), field("pathOrInlineDv", utf8()), field("offset", int32()),
       field("sizeInBytes", int32()), field("cardinality", int64())});
  arrow::FieldVector fields = {field("path", utf8()), field("deletionVector", vector)};
  if (detail >= Detail::kLayout) {
    fields.insert(fields.end(), {field("partitionValues", strings), field("size", int64())});
  }
  if (detail >= Detail::kStats) fields.push_back(field("stats", utf8()));
  if (detail >= Detail::kAll) {
    fields.insert(
        fields.end(),
        {field("modificationTime", int64()), field("tags", strings), field("baseRowId", int64()),
         field("defaultRowCommitVersion", int64()), field("clusteringProvider", utf8()),
         field("deletionTimestamp", int64()), field("extendedFileMetadata", arrow::boolean())});
  }
  return arrow::struct_(fields);
}

FileBatch::FileBatch(std::shared_ptr<arrow::StructArray> rows)
    : rows_(std::move(rows)),
      paths_(&As<arrow::StringArray>(*rows_->field(0))),
      vectors_(&As<arrow::StructArray>(*rows_->field(1))) {}

int64_t FileBatch::size() const { return rows_->length(); }

ArrayPtr FileBatch::column(const std::string& name) const { return rows_->GetFieldByName(name); }

std::string_view FileBatch::path(int64_t row) const { return paths_->GetView(row); }

std::optional<DeletionVector> FileBatch::deletion_vector(int64_t row) const {
  if (vectors_->IsNull(row)) return std::nullopt;
  // Some checkpoints hold an empty descriptor where they mean none.
  std::string storage_type = StringAt(vectors_->field(0), row).value_or("");
  if (storage_type.empty()) return std::nullopt;
  return DeletionVector{std::move(storage_type), StringAt(vectors_->field(1), row).value_or(""),
                        IntegerAt<arrow::Int32Array>(vectors_->field(2), row),
                        IntegerAt<arrow::Int32Array>(vectors_->field(3), row).value_or(0),
                        IntegerAt(vectors_->field(4), row).value_or(0)};
}

DataFile FileBatch::Get(int64_t row) const {
  return {.path = std::string(path(row)),
          .partition_values = MapAt(column("partitionValues"), row),
          .size = IntegerAt(column("size"), row).value_or(0),
          .modification_time_ms = IntegerAt(column("modificationTime"), row).value_or(0),
          .stats = StringAt(column("stats"), row),
          .tags = MapAt(column("tags"), row),
          .deletion_vector = deletion_vector(row),
          .base_row_id = IntegerAt(column("baseRowId"), row),
          .default_row_commit_version = IntegerAt(column("defaultRowCommitVersion"), row),
          .clustering_provider = StringAt(column("clusteringProvider"), row),
          .deletion_time_ms = IntegerAt(column("deletionTimestamp"), row)};
}

Result<FileBatch> FileBatch::Take(const RowList& rows) const {
  if (std::ssize(rows) == size()) return *this;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr taken, TakeRows(rows_, rows));
  return FileBatch(std::static_pointer_cast<arrow::StructArray>(taken));
}

std::vector<DataFile> ListFiles(const FileList& files) {
  std::vector<DataFile> list;
  for (const FileBatch& batch : files) {
    for (int64_t row = 0; row < batch.size(); ++row) list.push_back(batch.Get(row));
  }
  return list;
}

int64_t SumSizes(const FileList& files) {
  int64_t bytes = 0;
  for (const FileBatch& batch : files) {
    const ArrayPtr sizes = batch.column("size");
    for (const auto size : As<arrow::Int64Array>(*sizes)) bytes += size.value_or(0);
  }
  return bytes;
}

int64_t SumSizes(std::span<const DataFile> files) {
  int64_t bytes = 0;
  for (const DataFile& file : files) bytes += file.size;
  return bytes;
}

int64_t CountFiles(const FileList& files) {
  int64_t count = 0;
  for (const FileBatch& batch : files) count += batch.size();
  return count;
}

}  // namespace ebro
