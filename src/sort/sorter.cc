#include "sort/sorter.h"

#include <algorithm>
#include <ranges>

#include <arrow/array.h>
#include <hwy/contrib/sort/vqsort.h>

#include "base/array_size.h"

namespace ebro {
namespace {

struct KeyColumns {
  explicit KeyColumns(const arrow::ArrayVector& columns) {
    const bool has_bytes = columns.back()->type_id() == KeyArray::TypeClass::type_id;
    if (has_bytes) bytes = &As<KeyArray>(*columns.back());
    heads = As<arrow::UInt64Array>(*columns[columns.size() - (has_bytes ? 2 : 1)]).raw_values();
  }

  const uint64_t* heads;
  const KeyArray* bytes = nullptr;
};

/// An entry is a row, and eight bytes of its key that end at `depth`. Rows that agree in those are
/// sorted by the next eight.
void SortEntries(std::span<hwy::uint128_t> entries, const KeyArray* bytes, size_t depth) {
  constexpr size_t kFew = 16;
  constexpr size_t kDeepest = 64;
  if (entries.size() > kFew) {
    hwy::VQSort(entries.data(), entries.size(), hwy::SortAscending());
  } else {
    std::ranges::sort(entries, {}, &hwy::uint128_t::hi);
  }
  if (bytes == nullptr) return;
  const auto key_of = [bytes](const hwy::uint128_t& it) {
    return bytes->GetView(static_cast<int64_t>(it.lo));
  };
  for (size_t begin = 0, end = 1; begin < entries.size(); begin = end++) {
    while (end < entries.size() && entries[end].hi == entries[begin].hi) ++end;
    const auto tied = entries.subspan(begin, end - begin);
    if (tied.size() <= 2 || depth >= kDeepest) {
      std::ranges::sort(tied, {}, key_of);
      continue;
    }
    for (hwy::uint128_t& it : tied)
      it.hi = HeadOf(key_of(it).substr(std::min(depth, key_of(it).size())));
    SortEntries(tied, bytes, depth + 8);
  }
}

RowList OrderOf(const KeyColumns& keys, int64_t rows) {
  std::vector<hwy::uint128_t> entries(rows);
  for (int64_t row = 0; row < rows; ++row)
    entries[row] = {static_cast<uint64_t>(row), keys.heads[row]};
  SortEntries(entries, keys.bytes, 8);
  RowList order(rows);
  std::ranges::transform(entries, order.begin(), &hwy::uint128_t::lo);
  return order;
}

}  // namespace

SortKeys SortKeys::Of(std::shared_ptr<KeyArray> bytes) {
  std::vector<uint64_t> heads;
  heads.reserve(bytes->length());
  for (const auto key : *bytes) heads.push_back(HeadOf(key.value_or("")));
  return {std::move(heads), std::move(bytes)};
}

Sorter::Sorter(const Context& context, MakeKeys make_keys, int64_t expected_rows)
    : context_(context),
      make_keys_(std::move(make_keys)),
      expected_rows_(expected_rows),
      run_bytes_(std::min<int64_t>(16 << 20, context.window_bytes() / 12)),
      block_bytes_(std::clamp<int64_t>(context.memory_bytes() / 2048, 8 << 10, 256 << 10)),
      spool_(context.options().spill_directory, context.window_bytes()),
      sorting_(context) {}

Sorter::Key Sorter::KeyAt(const arrow::RecordBatch& rows, int64_t row) {
  const KeyColumns keys(rows.columns());
  return {keys.heads[row], keys.bytes != nullptr ? keys.bytes->GetView(row) : ""};
}

Result<BatchPtr> Sorter::Sort(arrow::RecordBatchVector batches, bool has_keys) const {
  ARROW_ASSIGN_OR_RAISE(BatchPtr all, arrow::ConcatenateRecordBatches(std::exchange(batches, {})));
  const int64_t rows = all->num_rows();
  arrow::ArrayVector columns = all->columns();
  if (!has_keys) {
    ARROW_ASSIGN_OR_RAISE(SortKeys keys, make_keys_(*all));
    columns.push_back(std::make_shared<arrow::UInt64Array>(
        rows, arrow::Buffer::FromVector(std::move(keys.heads))));
    if (keys.bytes) columns.push_back(std::move(keys.bytes));
  }
  all = nullptr;
  const RowList order = OrderOf(KeyColumns(columns), rows);
  for (ArrayPtr& values : columns) ARROW_RETURN_NOT_OK(TakeRows(values, order).Value(&values));
  return BatchOf(std::move(columns), rows);
}

Status Sorter::SortLater(arrow::RecordBatchVector batches, int64_t bytes, bool has_keys,
                         Emit then) {
  const auto sorted = std::make_shared<BatchPtr>();
  return sorting_.Submit(
      bytes * 3,
      [this, batches = std::move(batches), has_keys, sorted]() mutable {
        return Sort(std::move(batches), has_keys).Value(sorted.get());
      },
      [then = std::move(then), sorted] { return then(*sorted); });
}

Status Sorter::Push(const arrow::RecordBatch& rows) {
  // Each column of a run or a block has a cost of its own.
  run_bytes_ =
      std::max(run_bytes_, std::min<int64_t>(4 << 20, 32 * kArrayOverhead * rows.num_columns()));
  block_bytes_ =
      std::max(block_bytes_, std::min(run_bytes_ / 8, 16 * kArrayOverhead * rows.num_columns()));
  for (int64_t done = 0, step = 0; done < rows.num_rows(); done += step) {
    step = CountRowsInBytes(rows, done, run_bytes_ / 4);
    const BatchPtr& part = waiting_.emplace_back(rows.Slice(done, step));
    // Keys and the sorting itself take more than narrow rows do.
    constexpr int64_t kBytesOfAKey = 24;
    waiting_bytes_ +=
        SizeOf(*part) + (part->num_rows() * kBytesOfAKey) + (kArrayOverhead * rows.num_columns());
    if (waiting_bytes_ >= run_bytes_) ARROW_RETURN_NOT_OK(EndRun());
  }
  return Status::OK();
}

Status Sorter::EndRun() {
  if (waiting_.empty()) return Status::OK();
  return SortLater(std::exchange(waiting_, {}), std::exchange(waiting_bytes_, 0),
                   /*has_keys=*/false, [this](const BatchPtr& sorted) {
                     if (runs_.empty())
                       spool_.Expect(1.0 * SizeOf(*sorted) * expected_rows_ / sorted->num_rows());
                     return Store(sorted, runs_.emplace_back());
                   });
}

Status Sorter::Store(const BatchPtr& sorted, Run& run) {
  for (int64_t done = 0, step = 0; done < sorted->num_rows(); done += step) {
    step = CountRowsInBytes(*sorted, done, block_bytes_);
    const auto [head, bytes] = KeyAt(*sorted, done);
    ARROW_ASSIGN_OR_RAISE(Spool::Ticket ticket, spool_.Put(sorted->Slice(done, step)));
    run.push_back({head, std::string(bytes), std::move(ticket)});
  }
  return Status::OK();
}

/// Takes the blocks in the order of their first keys. Whatever comes before the next block's has
/// then been loaded, and is sorted as one wave; of each run, at most one block stays behind.
Status Sorter::Merge(std::span<Run> runs, const Emit& emit) {
  Run blocks;
  for (Run& run : runs) std::ranges::move(std::exchange(run, {}), std::back_inserter(blocks));
  std::ranges::stable_sort(blocks, {}, &Block::first);
  arrow::RecordBatchVector loaded;
  for (auto next = blocks.begin(); next != blocks.end();) {
    int64_t bytes = 0;
    for (; next != blocks.end() && bytes < run_bytes_; ++next) {
      bytes += next->rows.bytes;
      ARROW_ASSIGN_OR_RAISE(loaded.emplace_back(), spool_.Get(std::exchange(next->rows, {})));
    }
    arrow::RecordBatchVector wave;
    for (BatchPtr& rows : loaded) {
      const auto all = std::views::iota(int64_t{0}, rows->num_rows());
      const int64_t due = std::ranges::partition_point(all,
                                                       [&](int64_t row) {
                                                         return next == blocks.end() ||
                                                                KeyAt(*rows, row) <= next->first();
                                                       }) -
                          all.begin();
      if (due == 0) continue;
      wave.push_back(rows->Slice(0, due));
      rows = due < rows->num_rows() ? rows->Slice(due) : nullptr;
    }
    std::erase(loaded, nullptr);
    ARROW_RETURN_NOT_OK(SortLater(std::move(wave), bytes, /*has_keys=*/true, emit));
  }
  return sorting_.Drain();
}

Status Sorter::Finish(const Emit& emit) {
  if (runs_.empty() && sorting_.empty()) {
    if (waiting_.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const BatchPtr sorted, Sort(std::move(waiting_), /*has_keys=*/false));
    return emit(sorted);
  }
  ARROW_RETURN_NOT_OK(EndRun());
  ARROW_RETURN_NOT_OK(sorting_.Drain());
  const size_t most_runs = std::clamp<int64_t>(context_.window_bytes() / 2 / block_bytes_, 8, 512);
  size_t first = 0;
  while (runs_.size() - first > most_runs) {
    const size_t count = std::min(most_runs, runs_.size() - first - most_runs + 1);
    Run longer;
    ARROW_RETURN_NOT_OK(Merge(std::span(runs_).subspan(first, count),
                              [&](const BatchPtr& sorted) { return Store(sorted, longer); }));
    runs_.push_back(std::move(longer));
    first += count;
  }
  return Merge(std::span(runs_).subspan(first), emit);
}

}  // namespace ebro
