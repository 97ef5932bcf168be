#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <mutex>
#include <optional>

#include "base/error.h"
#include "ebro/stop_token.h"

namespace ebro {

/// Decides when a call abandons the requests that it waits for: one second after its stop token is
/// set, which lets a responsive store finish a commit or a cleanup, or at a deadline. Thread-safe.
class Cancellation {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  /// It also expires when `parent` does.
  explicit Cancellation(StopToken stop, std::shared_ptr<Cancellation> parent = nullptr,
                        Deadline deadline = Deadline::max())
      : stop_(std::move(stop)), parent_(std::move(parent)), deadline_(deadline) {}

  /// That of the call for which this thread works. Null if there is none.
  static const std::shared_ptr<Cancellation>& GetCurrent();

  bool IsStopRequested() const;

  /// Polls the stop token, and fails once it has expired.
  Status CheckExpiry();

  void Expire() { is_expired_ = true; }

  /// Does not poll the stop token, so it may be called after the call has returned.
  bool is_expired() const { return is_expired_; }

 private:
  const StopToken stop_;
  const std::shared_ptr<Cancellation> parent_;
  const Deadline deadline_;
  std::atomic<Deadline> grace_deadline_ = Deadline::max();
  std::atomic<bool> is_expired_ = false;
};

/// Makes a cancellation this thread's current one. Stores outlive calls and take no stop token, so
/// this is how it reaches them. Jobs inherit it.
class CancellationScope {
 public:
  explicit CancellationScope(std::shared_ptr<Cancellation> cancellation);
  ~CancellationScope();
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;

 private:
  std::shared_ptr<Cancellation> previous_;
};

/// Every wait polls at this interval, as Python delivers Ctrl-C only when the calling thread polls.
inline constexpr std::chrono::milliseconds kCancellationPollInterval(50);

/// `CheckExpiry` of the current cancellation, if there is one.
Status PollCancellation();

/// Whether the current call has been asked to stop, so that a retry would be useless.
bool IsStopRequested();

/// A mutex that may be held during a request to a store.
class InterruptibleMutex {
 public:
  /// Throws `StatusException` if the current cancellation expires first.
  void lock();
  bool try_lock() { return mutex_.try_lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  std::timed_mutex mutex_;
};

}  // namespace ebro
