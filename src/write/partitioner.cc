#include "write/partitioner.h"

#include <algorithm>

#include <arrow/api.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/row/grouper.h>

#include "protocol/partition_values.h"

namespace ebro {

Result<Grouped> GroupByPartition(const Context& context, arrow::RecordBatchVector batches,
                                 const std::vector<int>& columns) {
  const SchemaPtr schema = batches[0]->schema();
  ARROW_ASSIGN_OR_RAISE(auto table, arrow::Table::FromRecordBatches(std::exchange(batches, {})));
  const int64_t rows = table->num_rows();
  std::vector<arrow::Datum> keys;
  for (const int column : columns) {
    ARROW_ASSIGN_OR_RAISE(keys.emplace_back(), Join(table->column(column)->chunks()));
  }
  const arrow::compute::ExecBatch key_batch(keys, rows);
  ARROW_ASSIGN_OR_RAISE(const auto grouper, arrow::compute::Grouper::Make(key_batch.GetTypes()));
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum id_array,
                        grouper->Consume(arrow::compute::ExecSpan(key_batch)));
  const std::span<const uint32_t> ids(id_array.array()->GetValues<uint32_t>(1), rows);

  const auto [order, starts] = SortByGroup(ids, grouper->num_groups());
  Grouped grouped;
  for (uint32_t id = 0; id < grouper->num_groups(); ++id) {
    Grouped::Run& run =
        grouped.runs.emplace_back(Grouped::Run{{}, starts[id], starts[id + 1] - starts[id]});
    for (const arrow::Datum& key : keys) {
      ARROW_ASSIGN_OR_RAISE(run.key.emplace_back(),
                            FormatPartitionValue(*key.make_array(), order[starts[id]]));
    }
  }
  const bool in_order = std::ranges::is_sorted(ids);
  ARROW_ASSIGN_OR_RAISE(
      auto sorted, context.Map<ArrayPtr>(schema->num_fields(), rows * schema->num_fields(),
                                         [&](size_t i) -> Result<ArrayPtr> {
                                           ARROW_ASSIGN_OR_RAISE(
                                               ArrayPtr values,
                                               Join(table->column(static_cast<int>(i))->chunks()));
                                           return in_order ? values : TakeRows(values, order);
                                         }));
  grouped.rows = arrow::RecordBatch::Make(schema, rows, std::move(sorted));
  return grouped;
}

}  // namespace ebro
