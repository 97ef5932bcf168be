#include "scan/file_lister.h"

#include <arrow/api.h>

#include "protocol/deletion_vector.h"
#include "protocol/partition_values.h"

namespace ebro {
namespace {

class FileLister final : public arrow::RecordBatchReader {
 public:
  FileLister(Context context, ScanPlan plan)
      : context_(std::move(context)), plan_(std::move(plan)) {}

  SchemaPtr schema() const override {
    return arrow::schema({{"path", arrow::utf8()},
                          {"size", arrow::int64()},
                          {"partition_values", arrow::map(arrow::utf8(), arrow::utf8())},
                          {"masked_rows", arrow::large_list(arrow::int64())}});
  }

  Status ReadNext(BatchPtr* batch) override {
    *batch = nullptr;
    if (failure_.ok())
      failure_ = CatchAs(ErrorCode::kInternal, [&] { return Next().Value(batch); });
    return Annotate(failure_, plan_.location.name());
  }

 private:
  Result<BatchPtr> Next() {
    constexpr size_t kMostFiles = 1024;
    constexpr int64_t kMostMaskedRows = 1 << 22;
    std::vector<DataFile> files;
    for (int64_t masked = 0;
         batch_ < plan_.files.size() && files.size() < kMostFiles && masked < kMostMaskedRows;) {
      if (row_ < plan_.files[batch_].size()) {
        masked += files.emplace_back(plan_.files[batch_].Get(row_++)).masked_rows();
      } else {
        ++batch_;
        row_ = 0;
      }
    }
    if (files.empty()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(
        const std::vector<RowSet> masks,
        plan_.location.ForRequests(context_).Map<RowSet>(files.size(), 0, [&](size_t i) {
          return LoadMaskedRows(plan_.location, files[i].deletion_vector, UINT32_MAX);
        }));
    ARROW_ASSIGN_OR_RAISE(const auto builder,
                          arrow::RecordBatchBuilder::Make(schema(), arrow::default_memory_pool()));
    for (size_t i = 0; i < files.size(); ++i)
      ARROW_RETURN_NOT_OK(Append(files[i], masks[i], *builder));
    return builder->Flush();
  }

  Status Append(const DataFile& file, const RowSet& masked, arrow::RecordBatchBuilder& row) const {
    ARROW_RETURN_NOT_OK(plan_.location.Resolve(file.path));
    ARROW_RETURN_NOT_OK(
        row.GetFieldAs<arrow::StringBuilder>(0)->Append(plan_.location.NameOf(file.path)));
    ARROW_RETURN_NOT_OK(row.GetFieldAs<arrow::Int64Builder>(1)->Append(file.size));
    auto& partition = *row.GetFieldAs<arrow::MapBuilder>(2);
    auto& names = dynamic_cast<arrow::StringBuilder&>(*partition.key_builder());
    auto& values = dynamic_cast<arrow::StringBuilder&>(*partition.item_builder());
    ARROW_RETURN_NOT_OK(partition.Append());
    for (const int column : plan_.table->partition_columns) {
      const arrow::Field& field = *plan_.table->schema->field(column);
      const auto found = file.partition_values.find(plan_.table->PhysicalName(field));
      const std::string value =
          found != file.partition_values.end() ? found->second.value_or("") : "";
      ARROW_RETURN_NOT_OK(names.Append(field.name()));
      ARROW_RETURN_NOT_OK(MeansNullPartition(value) ? values.AppendNull() : values.Append(value));
    }
    auto& lists = *row.GetFieldAs<arrow::LargeListBuilder>(3);
    ARROW_RETURN_NOT_OK(lists.Append());
    const RowList positions = masked.Between(0, UINT32_MAX);
    return dynamic_cast<arrow::Int64Builder&>(*lists.value_builder())
        .AppendValues(positions.begin(), positions.end());
  }

  const Context context_;
  const ScanPlan plan_;
  size_t batch_ = 0;
  int64_t row_ = 0;
  Status failure_;
};

}  // namespace

std::shared_ptr<arrow::RecordBatchReader> MakeFileLister(Context context, ScanPlan plan) {
  return std::make_shared<FileLister>(std::move(context), std::move(plan));
}

}  // namespace ebro
