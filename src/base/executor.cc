#include "base/executor.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace ebro {

class Executor::Pool {
 public:
  explicit Pool(size_t capacity) : capacity_(capacity) {}

  ~Pool() {
    {
      std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  bool Offer(std::function<void()> task) {
    {
      std::lock_guard lock(mutex_);
      if (idle_ <= tasks_.size() && threads_.size() < capacity_) {
        try {
          threads_.emplace_back([this] { Work(); });
        } catch (const std::system_error&) {
          if (threads_.empty()) return false;
        }
      }
      tasks_.push_back(std::move(task));
    }
    wake_.notify_one();
    return true;
  }

 private:
  void Work() {
    std::unique_lock lock(mutex_);
    while (true) {
      ++idle_;
      wake_.wait(lock, [this] { return stopping_ || !tasks_.empty(); });
      --idle_;
      if (stopping_) return;
      std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
    }
  }

  const size_t capacity_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  bool stopping_ = false;
};

namespace {

/// Shared with helpers, which may arrive after the loop has ended and `body` is gone.
class Loop {
 public:
  Loop(size_t count, const std::function<Status(size_t)>& body) : count_(count), body_(body) {}

  void Help() {
    const CancellationScope scope(cancellation_);
    const BatchBudgetScope budget_scope(batch_budget_);
    std::unique_lock lock(mutex_);
    ++running_;
    while (next_ < count_ && status_.ok()) {
      const size_t index = next_++;
      lock.unlock();
      Status status = CatchAs(ErrorCode::kInternal, [&] { return body_(index); });
      lock.lock();
      status_ &= std::move(status);
    }
    if (--running_ == 0) done_.notify_all();
  }

  Status Finish() {
    Help();
    std::unique_lock lock(mutex_);
    while (!done_.wait_for(lock, kCancellationPollInterval, [this] { return running_ == 0; })) {
      lock.unlock();
      std::ignore = PollCancellation();
      lock.lock();
    }
    return status_;
  }

 private:
  const size_t count_;
  const std::function<Status(size_t)>& body_;
  const std::shared_ptr<Cancellation> cancellation_ = Cancellation::GetCurrent();
  BatchBudget* const batch_budget_ = BatchBudgetScope::GetCurrent();
  std::mutex mutex_;
  std::condition_variable done_;
  size_t next_ = 0;
  int running_ = 0;
  Status status_;
};

}  // namespace

Executor::Executor(int threads)
    : threads_(threads), pool_([threads] { return std::make_unique<Pool>(threads); }) {}

Executor::~Executor() = default;

bool Executor::Offer(std::function<void()> task) {
  return threads_ > 0 && pool_->Offer(std::move(task));
}

Status Executor::ParallelFor(size_t count, const std::function<Status(size_t)>& body) {
  const auto loop = std::make_shared<Loop>(count, body);
  for (size_t helpers = 1; helpers < std::min<size_t>(count, threads_); ++helpers) {
    try {
      Offer([loop] { loop->Help(); });
    } catch (const std::bad_alloc&) {
      break;  // Those that have begun use `body`, and must be waited for.
    }
  }
  return loop->Finish();
}

}  // namespace ebro
