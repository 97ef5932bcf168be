#pragma once

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "base/cancellation.h"

namespace ebro {

/// Divides an engine's `memory_limit` among concurrent calls. It counts and does not allocate.
/// Thread-safe.
///
/// Each call that handles rows gets a `MemoryGrant`, by which its operators size their buffers and
/// decide when to spill. An operator that gains from more takes a `MemoryReservation` if it can.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  /// Without `may_wait`, a call that finds the pool exhausted gets a minimal grant at once.
  MemoryPool(int64_t limit_bytes, int64_t max_grant_bytes, bool may_wait)
      : limit_bytes_(limit_bytes), max_grant_bytes_(max_grant_bytes), may_wait_(may_wait) {}

 private:
  friend class MemoryGrant;
  friend class MemoryReservation;

  int64_t AcquireGrant(const Cancellation& cancellation);
  void ReleaseGrant(int64_t size_bytes, std::thread::id owner);
  bool TryReserve(int64_t size_bytes);
  void TrimAllocators();

  static constexpr int64_t kUnmeasured = INT64_MIN;

  const int64_t limit_bytes_;
  const int64_t max_grant_bytes_;
  const bool may_wait_;
  const pid_t process_ = getpid();  // The child of a fork() leaves an inherited pool alone.

  std::mutex mutex_;
  std::condition_variable released_;
  int64_t reserved_bytes_ = 0;
  std::multiset<std::thread::id> grant_owners_;
  std::atomic<uint64_t> progress_count_ = 0;  // Rises while a call that has a grant is running.

  std::atomic<std::chrono::steady_clock::time_point> next_trim_time_;
  std::atomic<int64_t> unaccounted_baseline_bytes_ = kUnmeasured;
};

/// The working memory of one call. Thread-safe.
class MemoryGrant {
 public:
  explicit MemoryGrant(std::shared_ptr<MemoryPool> pool) : pool_(std::move(pool)) {}
  ~MemoryGrant() { Release(); }
  MemoryGrant(const MemoryGrant&) = delete;
  MemoryGrant& operator=(const MemoryGrant&) = delete;

  /// Returns its size. The first call waits while other calls have exhausted the pool.
  int64_t Acquire(const Cancellation& cancellation);

  /// It may be acquired again, with another size.
  void Release();

  /// Tells waiting calls that this one is running, and so will release its grant.
  void RecordProgress() const {
    if (size_bytes_ == 0) return;
    pool_->progress_count_.fetch_add(1, std::memory_order_relaxed);
    pool_->TrimAllocators();
  }

 private:
  const std::shared_ptr<MemoryPool> pool_;
  std::mutex mutex_;
  std::atomic<int64_t> size_bytes_ = 0;
  std::thread::id owner_;
};

/// Memory beyond a grant, which its holder can do without. Not thread-safe.
class MemoryReservation {
 public:
  explicit MemoryReservation(std::shared_ptr<MemoryPool> pool) : pool_(std::move(pool)) {}
  ~MemoryReservation() { TryResize(0); }
  MemoryReservation(const MemoryReservation&) = delete;
  MemoryReservation& operator=(const MemoryReservation&) = delete;

  int64_t size_bytes() const { return size_bytes_; }

  /// Never waits. Returns false, and keeps its size, if the pool has too little left.
  bool TryResize(int64_t size_bytes);

 private:
  const std::shared_ptr<MemoryPool> pool_;
  int64_t size_bytes_ = 0;
};

}  // namespace ebro
