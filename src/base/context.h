#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/executor.h"
#include "base/memory_pool.h"
#include "ebro/engine.h"
#include "ebro/stop_token.h"

namespace ebro {

/// What an `Engine` owns. `options` has every default filled in.
struct Runtime {
  explicit Runtime(EngineOptions resolved);

  const EngineOptions options;
  Executor executor;
  PerProcess<std::shared_ptr<MemoryPool>> memory_pool;
};

std::shared_ptr<Clock> MakeSystemClock();
uint64_t SystemRandom();

/// Fills in the threads, memory limit, clock and randomness of this machine where they are unset.
EngineOptions WithMachineDefaults(EngineOptions options);

/// The surroundings of one call. Thread-safe.
class Context {
 public:
  Context(std::shared_ptr<Runtime> runtime, StopToken stop);

  /// For a stream, which can abandon its own requests. It shares the call's memory grant, unless
  /// the call has ended.
  Context ForStream() const;

  /// The same call, for work that mostly waits and so runs on other threads than the engine's.
  Context On(Executor& executor) const {
    Context other = *this;
    other.executor_ = &executor;
    return other;
  }

  /// For work that outlasts the call.
  Context Unstoppable() const { return {runtime_, {}}; }

  const EngineOptions& options() const { return runtime_->options; }
  Executor& executor() const { return *executor_; }
  const std::shared_ptr<Cancellation>& cancellation() const { return cancellation_; }
  Clock& clock() const { return *options().clock; }

  int64_t NowMicros() const { return clock().NowMs() * 1000; }

  /// The call's working memory. The first use reserves it from the engine's pool, and may wait.
  int64_t memory_bytes() const { return call_->grant.Acquire(*cancellation_); }

  /// How many bytes of rows one operator buffers: by default, enough to keep every thread busy.
  int64_t window_bytes() const { return memory_bytes() / 4; }

  const std::shared_ptr<MemoryPool>& memory_pool() const { return *runtime_->memory_pool; }

  /// Returns the working memory to the pool until it is next used.
  void ReleaseMemory() const { call_->grant.Release(); }

  void EndCall() const;

  /// Runs `body(0)` to `body(count - 1)`, and stops when asked to. `bytes` is about how much
  /// they handle in all: small work stays on this thread, as waking another takes longer.
  Status ForEach(size_t count, int64_t bytes, const std::function<Status(size_t)>& body) const;

  /// `ForEach`, collecting what `body` yields.
  template <typename T, typename Body>
  Result<std::vector<T>> Map(size_t count, int64_t bytes, Body body) const {
    std::vector<std::optional<T>> slots(count);
    ARROW_RETURN_NOT_OK(ForEach(count, bytes, [&](size_t i) -> Status {
      ARROW_ASSIGN_OR_RAISE(T result, body(i));
      slots[i].emplace(std::move(result));
      return Status::OK();
    }));
    std::vector<T> results;
    results.reserve(count);
    for (std::optional<T>& slot : slots) results.push_back(std::move(*slot));
    return results;
  }

  /// Fails once the caller has asked to stop.
  Status CheckStop() const;

  /// A random (version 4) UUID.
  std::string NewUuid() const;

  /// Sleeps for a random time whose range doubles with each failed attempt.
  void BackOff(int attempt) const;

  void Warn(std::string_view message) const;

 private:
  struct CallState {
    explicit CallState(std::shared_ptr<MemoryPool> pool) : grant(std::move(pool)) {}

    MemoryGrant grant;
    std::atomic<bool> has_ended = false;
  };

  std::shared_ptr<Runtime> runtime_;
  Executor* executor_;
  std::shared_ptr<Cancellation> cancellation_;
  std::shared_ptr<CallState> call_;
};

/// The canonical text of a UUID given as its two big-endian halves.
std::string FormatUuid(uint64_t high, uint64_t low);

}  // namespace ebro
