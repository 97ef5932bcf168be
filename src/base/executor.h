#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <utility>

#include "base/batch_budget.h"
#include "base/cancellation.h"
#include "base/error.h"
#include "base/per_process.h"

namespace ebro {

/// A pool of threads that start on first use, and start anew in the child of a fork().
///
/// Whoever waits for work that has not begun runs it, so nested use cannot deadlock and all work
/// gets done even if no thread can be started.
class Executor {
 public:
  /// With no threads, all work is done by those who wait for it.
  explicit Executor(int threads);
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  /// At least 1.
  int threads() const { return std::max(threads_, 1); }

  /// Runs `body(0)` to `body(count - 1)` here and on idle threads. Stops at the first failure.
  Status ParallelFor(size_t count, const std::function<Status(size_t)>& body);

  /// Offers a task to the threads. It must not throw. Returns false if no thread can run it.
  bool Offer(std::function<void()> task);

 private:
  class Pool;

  int threads_;
  PerProcess<Pool> pool_;
};

/// Work in the background. Destroying a job drops it if it has not begun and waits for it if it
/// has, so the work may refer to anything that outlives the job.
template <typename T>
class Job {
 public:
  Job(Executor& executor, std::function<T()> work) : state_(std::make_shared<State>()) {
    state_->work = std::move(work);
    result_ = state_->promise.get_future();
    executor.Offer([state = state_] { state->RunIfUnclaimed(); });
  }
  Job(Job&&) noexcept = default;
  Job& operator=(Job&&) = delete;

  ~Job() {
    if (!result_.valid()) return;
    if (state_->claimed.test_and_set()) {
      WaitUntilDone();
    } else {
      state_->work = nullptr;
    }
  }

  bool is_done() const {
    return result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  /// May be called once.
  T Wait() {
    Join();
    return result_.get();
  }

  /// Runs the work if it has not begun, and waits for it. Thread-safe.
  void Join() const {
    state_->RunIfUnclaimed();
    WaitUntilDone();
  }

 private:
  struct State {
    void RunIfUnclaimed() {
      if (claimed.test_and_set()) return;
      const CancellationScope scope(std::move(cancellation));
      const BatchBudgetScope no_budget(nullptr);
      T result = CatchAs(ErrorCode::kInternal, work);
      work = nullptr;  // What it captured must go before the owner is told.
      promise.set_value(std::move(result));
    }

    std::function<T()> work;
    std::shared_ptr<Cancellation> cancellation = Cancellation::GetCurrent();
    std::atomic_flag claimed;
    std::promise<T> promise;
  };

  void WaitUntilDone() const {
    while (result_.wait_for(kCancellationPollInterval) != std::future_status::ready)
      std::ignore = PollCancellation();
  }

  std::shared_ptr<State> state_;
  std::future<T> result_;
};

/// A job that any number of threads may wait for.
class SharedJob {
 public:
  SharedJob(Executor& executor, std::function<Status()> work)
      : job_(executor, [this, work = std::move(work)] {
          status_ = CatchAs(ErrorCode::kInternal, work);
          return Status::OK();
        }) {}

  Status Wait() const {
    job_.Join();
    return status_;
  }

 private:
  Status status_;
  Job<Status> job_;
};

}  // namespace ebro
