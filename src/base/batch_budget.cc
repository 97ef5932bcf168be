#include "base/batch_budget.h"

#include <algorithm>

namespace ebro {
namespace {

thread_local BatchBudget* current_budget = nullptr;

}  // namespace

BatchBudgetScope::BatchBudgetScope(BatchBudget* budget)
    : previous_(std::exchange(current_budget, budget)) {}

BatchBudgetScope::~BatchBudgetScope() { current_budget = previous_; }

BatchBudget* BatchBudgetScope::GetCurrent() { return current_budget; }

Status CheckBatchBytes(int64_t size_bytes) {
  BatchBudget* budget = current_budget;
  if (budget == nullptr) return Status::OK();
  const int64_t total_bytes = budget->charged_bytes + size_bytes;
  if (total_bytes > budget->peak_bytes) budget->peak_bytes = total_bytes;  // Only a hint.
  return total_bytes <= budget->max_bytes ? Status::OK()
                                          : Status::CapacityError("the batch exceeds its budget");
}

Status ChargeBatchBytes(int64_t size_bytes) {
  if (current_budget != nullptr) current_budget->charged_bytes += size_bytes;
  return CheckBatchBytes(0);
}

Result<int64_t> BatchSizer::MakeNext(int64_t row_count, int64_t max_bytes, const MakePrefix& make) {
  max_bytes = std::max<int64_t>(max_bytes, 1);
  while (true) {
    row_count = std::min(row_count, next_row_count_);
    BatchBudget budget{row_count > 1 ? max_bytes : INT64_MAX};
    const BatchBudgetScope scope(&budget);
    const Status status = make(row_count);
    if (status.IsCapacityError() && row_count > 1) {
      const int64_t divisor = std::max<int64_t>(2, 1 + (budget.peak_bytes / max_bytes));
      next_row_count_ = (row_count + divisor - 1) / divisor;
      continue;
    }
    ARROW_RETURN_NOT_OK(status);
    if (row_count == next_row_count_ && budget.peak_bytes <= max_bytes / 2)
      next_row_count_ = std::min(max_row_count_, 2 * row_count);
    return row_count;
  }
}

Status BatchSizer::MakeAll(int64_t row_count, int64_t max_bytes, const MakeSlice& make,
                           const std::function<Status()>& consume) {
  for (int64_t offset = 0; offset < row_count;) {
    ARROW_ASSIGN_OR_RAISE(const int64_t taken_count,
                          MakeNext(row_count - offset, max_bytes,
                                   [&](int64_t count) { return make(offset, count); }));
    offset += taken_count;
    ARROW_RETURN_NOT_OK(consume());
  }
  return Status::OK();
}

}  // namespace ebro
