#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "base/error.h"

// The decoded size of a batch cannot be predicted: dictionaries, joins and expressions multiply
// bytes. So a batch is made under a budget, which the code that makes arrays checks before it
// allocates, and is made again from fewer rows if it does not fit.
namespace ebro {

/// The byte limit of the batch that is being made. Thread-safe.
struct BatchBudget {
  const int64_t max_bytes;
  std::atomic<int64_t> charged_bytes = 0;
  std::atomic<int64_t> peak_bytes = 0;
};

/// Makes a budget, or none, this thread's current one. Parallel loops inherit it, and jobs do not.
class BatchBudgetScope {
 public:
  explicit BatchBudgetScope(BatchBudget* budget);
  ~BatchBudgetScope();
  BatchBudgetScope(const BatchBudgetScope&) = delete;
  BatchBudgetScope& operator=(const BatchBudgetScope&) = delete;

  static BatchBudget* GetCurrent();

 private:
  BatchBudget* previous_;
};

/// Fails with Arrow's `CapacityError` if `size_bytes` more would exceed the current budget.
Status CheckBatchBytes(int64_t size_bytes);

/// The same, and counts them until the batch is finished.
Status ChargeBatchBytes(int64_t size_bytes);

/// Chooses how many rows go into each of a sequence of batches. One row always fits.
class BatchSizer {
 public:
  /// `make` may be called again with fewer rows, so it must have no effect but its result.
  using MakePrefix = std::function<Status(int64_t row_count)>;
  using MakeSlice = std::function<Status(int64_t offset, int64_t row_count)>;

  explicit BatchSizer(int64_t max_row_count = INT64_MAX)
      : max_row_count_(max_row_count), next_row_count_(max_row_count) {}

  /// Makes a batch from the first of `row_count` rows, and returns how many it took.
  Result<int64_t> MakeNext(int64_t row_count, int64_t max_bytes, const MakePrefix& make);

  /// Makes batches of all the rows, and calls `consume` after each, outside the budget.
  Status MakeAll(int64_t row_count, int64_t max_bytes, const MakeSlice& make,
                 const std::function<Status()>& consume);

 private:
  int64_t max_row_count_;
  int64_t next_row_count_;
};

}  // namespace ebro
