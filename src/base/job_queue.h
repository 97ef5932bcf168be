#pragma once

#include <deque>

#include "base/context.h"

namespace ebro {

/// Work that runs in the background, within the context's window of memory. What the work refers
/// to must outlive the queue. Not thread-safe.
class JobQueue {
 public:
  explicit JobQueue(const Context& context) : context_(context) {}

  bool empty() const { return jobs_.empty(); }

  /// Waits until there is room for work that holds about `bytes`. Once that has succeeded, `then`
  /// runs within a later call, in the order of submission.
  Status Submit(int64_t bytes, std::function<Status()> work,
                std::function<Status()> then = nullptr);

  Status Drain();

 private:
  struct Entry {
    Job<Status> job;
    std::function<Status()> then;
    int64_t bytes;
  };

  Status FinishOldest();

  const Context& context_;
  std::deque<Entry> jobs_;
  int64_t bytes_ = 0;
};

}  // namespace ebro
