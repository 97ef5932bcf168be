#include "base/memory_pool.h"

#include <malloc.h>

#include <algorithm>

#include <arrow/memory_pool.h>

#include "base/process_limits.h"

namespace ebro {
namespace {

constexpr std::chrono::milliseconds kTrimInterval(5);

}  // namespace

// A holder may itself depend on the waiting call, as a write does on the scan that feeds it. So a
// call stops waiting when no holder makes progress, and takes a minimal grant beyond the limit.
int64_t MemoryPool::AcquireGrant(const Cancellation& cancellation) {
  using std::chrono::steady_clock;
  constexpr auto kStallTimeout = std::chrono::milliseconds(500);
  constexpr auto kMaxWait = std::chrono::minutes(1);  // A holder may be an endless stream.
  const int64_t min_grant_bytes = std::min<int64_t>(64 << 20, limit_bytes_ / 2);
  const int64_t overcommit_bytes = std::min<int64_t>(16 << 20, limit_bytes_ / 2);
  const auto has_capacity = [&] { return limit_bytes_ - reserved_bytes_ >= min_grant_bytes; };

  std::unique_lock lock(mutex_);
  const auto start_time = steady_clock::now();
  auto progress_time = start_time;
  uint64_t last_progress_count = progress_count_;
  bool waits = may_wait_ && !grant_owners_.contains(std::this_thread::get_id());
  while (waits && !grant_owners_.empty() &&
         !released_.wait_for(lock, kCancellationPollInterval, has_capacity)) {
    lock.unlock();  // The stop token may wait for a lock of its own.
    const bool is_stopped = cancellation.IsStopRequested();
    lock.lock();
    const auto now = steady_clock::now();
    if (std::exchange(last_progress_count, progress_count_) != progress_count_) progress_time = now;
    waits = !is_stopped && now < progress_time + kStallTimeout && now < start_time + kMaxWait;
  }
  // The shares 1/2, 1/6, 1/12 and so on leave memory for any number of later calls.
  const int64_t share_bytes = (limit_bytes_ - reserved_bytes_) / (2 + std::ssize(grant_owners_));
  const int64_t size_bytes = has_capacity()
                                 ? std::clamp(share_bytes, min_grant_bytes, max_grant_bytes_)
                                 : overcommit_bytes;
  if (grant_owners_.empty()) {
    unaccounted_baseline_bytes_ = kUnmeasured;
    next_trim_time_ = start_time + kTrimInterval;
  }
  grant_owners_.insert(std::this_thread::get_id());
  reserved_bytes_ += size_bytes;
  ++progress_count_;  // So that one stall admits one call.
  return size_bytes;
}

void MemoryPool::ReleaseGrant(int64_t size_bytes, std::thread::id owner) {
  if (process_ != getpid()) return;
  std::lock_guard lock(mutex_);
  reserved_bytes_ -= size_bytes;
  grant_owners_.erase(grant_owners_.find(owner));
  released_.notify_all();
}

bool MemoryPool::TryReserve(int64_t size_bytes) {
  if (process_ != getpid()) return size_bytes <= 0;
  std::lock_guard lock(mutex_);
  // The last eighth is left for grants.
  if (size_bytes > 0 && size_bytes > limit_bytes_ - (limit_bytes_ / 8) - reserved_bytes_)
    return false;
  reserved_bytes_ += size_bytes;
  if (size_bytes < 0) released_.notify_all();
  return true;
}

// The allocators keep freed memory for reuse, which is fast, but fragments it when sizes vary. So
// they return it whenever resident memory has grown by much more than what is allocated.
void MemoryPool::TrimAllocators() {
  const auto now = std::chrono::steady_clock::now();
  auto due_time = next_trim_time_.load();
  if (now < due_time || !next_trim_time_.compare_exchange_strong(due_time, now + kTrimInterval))
    return;
  arrow::MemoryPool& allocator = *arrow::default_memory_pool();
  const auto measure = [&] { return ReadResidentBytes() - allocator.bytes_allocated(); };
  const int64_t slack_bytes = std::min<int64_t>((16 << 20) + (limit_bytes_ / 8), 96 << 20);
  if (const int64_t baseline_bytes = unaccounted_baseline_bytes_; baseline_bytes != kUnmeasured) {
    if (measure() <= baseline_bytes + slack_bytes) return;
    allocator.ReleaseUnused();
    malloc_trim(0);
  }
  unaccounted_baseline_bytes_ = measure();
}

int64_t MemoryGrant::Acquire(const Cancellation& cancellation) {
  if (const int64_t size_bytes = size_bytes_; size_bytes > 0) return size_bytes;
  if (pool_->process_ != getpid()) return std::min(pool_->limit_bytes_, pool_->max_grant_bytes_);
  std::lock_guard lock(mutex_);
  if (size_bytes_ == 0) {
    size_bytes_ = pool_->AcquireGrant(cancellation);
    owner_ = std::this_thread::get_id();
  }
  return size_bytes_;
}

void MemoryGrant::Release() {
  std::lock_guard lock(mutex_);
  if (size_bytes_ > 0) pool_->ReleaseGrant(size_bytes_.exchange(0), owner_);
}

bool MemoryReservation::TryResize(int64_t size_bytes) {
  if (size_bytes != size_bytes_ && !pool_->TryReserve(size_bytes - size_bytes_)) return false;
  size_bytes_ = size_bytes;
  return true;
}

}  // namespace ebro
