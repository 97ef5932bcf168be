#include "upkeep/reorder.h"

#include <algorithm>
#include <random>

#include <arrow/array.h>

#include "scan/scanner.h"
#include "sort/curve.h"
#include "sort/sorter.h"
#include "write/file_filler.h"
#include "write/row_sink.h"

namespace ebro {
namespace {

/// Some of a plan's `rows` rows in each of the columns, from all over its files.
Result<arrow::ArrayVector> Sample(const Context& context, ScanPlan plan,
                                  std::vector<ColumnPath> paths, int64_t rows) {
  for (ColumnPath& path : paths)
    plan.columns.push_back(std::exchange(path[0], static_cast<int>(plan.columns.size())));
  constexpr int64_t kMostRows = 1 << 15;
  // Uneven steps do not fall in with a pattern in the rows.
  std::minstd_rand steps;
  int64_t stride = 1 + (rows / kMostRows);
  int64_t next = 0;
  int64_t bytes = 0;
  std::vector<arrow::ArrayVector> pieces(paths.size());
  const auto take = [&](const arrow::RecordBatch& batch) -> Status {
    RowList picked;
    for (; next < batch.num_rows(); next += 1 + static_cast<int64_t>(steps() % ((2 * stride) - 1)))
      picked.push_back(next);
    next -= batch.num_rows();
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector columns, ValuesAt(batch, paths));
    ARROW_ASSIGN_OR_RAISE(const BatchPtr few,
                          TakeRows(*BatchOf(columns, batch.num_rows()), picked));
    for (size_t i = 0; i < pieces.size(); ++i) pieces[i].push_back(few->columns()[i]);
    // Long values make for a thinner sample, and not for one beyond the budget.
    for (bytes += SizeOf(*few); bytes > context.window_bytes() / 8 && stride < rows; bytes /= 2)
      stride *= 4;
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(ForEachBatch(context, *MakeScanner(context, std::move(plan)), take));
  arrow::ArrayVector sample;
  for (const arrow::ArrayVector& column : pieces) {
    ARROW_ASSIGN_OR_RAISE(sample.emplace_back(),
                          column.empty() ? arrow::MakeEmptyArray(arrow::null()) : Join(column));
  }
  return sample;
}

Status SortBin(const Context& context, Bin& bin, const RowOrder& order, const StagedFiles& staged,
               FileFiller& filler, Meter& meter) {
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, ScanPlan::Of(staged.location(), staged.table(), bin.files));
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, CountRows(context, plan));
  std::optional<Curve> curve;
  if (order.kind != RowOrder::Kind::kSorted && order.columns.size() > 1) {
    ARROW_ASSIGN_OR_RAISE(const auto sample, Sample(context, plan, order.columns, rows));
    curve.emplace(
        order.kind == RowOrder::Kind::kHilbert ? Curve::Kind::kHilbert : Curve::Kind::kZOrder,
        sample);
  }
  const auto keys_of = [&](const arrow::RecordBatch& batch) -> Result<SortKeys> {
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector columns, ValuesAt(batch, order.columns));
    return curve ? SortKeys{curve->Positions(columns, batch.num_rows())}
                 : SortKeys::Of(OrderedBytes(columns, batch.num_rows()));
  };
  Sorter sorter(context, keys_of, rows);
  // Each row passes twice: on its way in, and on its way out.
  const auto passed = [&, share = SumSizes(bin.files) / 2.0 /
                                  std::max<int64_t>(1, rows)](const arrow::RecordBatch& batch) {
    meter.Add(static_cast<int64_t>(share * batch.num_rows()));
  };
  ARROW_RETURN_NOT_OK(plan.Select(std::nullopt));
  ARROW_RETURN_NOT_OK(
      ForEachBatch(context, *MakeScanner(context, std::move(plan)), [&](const auto& batch) {
        passed(batch);
        return sorter.Push(batch);
      }));
  ARROW_ASSIGN_OR_RAISE(bin.output, filler.Start(bin.key, bin.files[0]));
  return sorter.Finish([&](const BatchPtr& batch) {
    passed(*batch);
    return filler.Add(*batch);
  });
}

}  // namespace

Status SortFiles(const Context& context, std::span<Bin> bins, const RowOrder& order,
                 const FileSettings& settings, StagedFiles& staged, Meter& meter) {
  FileFiller filler(context, settings, staged);
  for (Bin& bin : bins) ARROW_RETURN_NOT_OK(SortBin(context, bin, order, staged, filler, meter));
  return filler.Finish();
}

}  // namespace ebro
