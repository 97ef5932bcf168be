#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "ebro/error.h"
#include "ebro/export.h"
#include "ebro/store.h"

namespace EBRO_EXPORT ebro {

/// Time as the engine sees it. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  /// Milliseconds since the Unix epoch.
  virtual int64_t NowMs() = 0;
  virtual void Sleep(std::chrono::microseconds duration) = 0;
};

/// How far a task of upkeep has come. It is over when `done` equals `total`.
struct Progress {
  std::string_view task;  ///< Such as "Compacting".
  int64_t done = 0;
  int64_t total = 0;
};

/// Draws a bar on standard error. Null unless that is a terminal.
std::function<void(const Progress&)> MakeProgressBar();

struct EngineOptions {
  /// Threads that decode and encode. 0 means one for each core that the process may use.
  int threads = 0;
  /// Bytes that all calls together may buffer before they wait or spill. 0 means a quarter of the
  /// machine's or the cgroup's memory. Results that the caller asks to have in memory do not count.
  int64_t memory_limit = 0;
  /// Where a call spills. Empty means the system's temporary directory.
  std::string spill_directory;
  /// Told of trouble that fails no call, such as a checkpoint that could not be written.
  /// Called on the thread that made the call.
  std::function<void(std::string_view)> on_warning;
  /// Called often, and on any thread.
  std::function<void(const Progress&)> on_progress;

  /// Stores by URI scheme, beside or in place of the built-in ones.
  std::map<std::string, std::shared_ptr<ObjectStore>> stores;
  /// Replacements for the system's clock and randomness, for tests. Both must be thread-safe.
  std::shared_ptr<Clock> clock;
  std::function<uint64_t()> random;

  /// Does all work on the thread that calls, so that a simulation can repeat a run exactly.
  bool deterministic = false;
};

struct EBRO_HIDDEN Runtime;

/// Owns the threads, memory budget and stores that tables share. Copies share them too, and they
/// last as long as any table or reader that uses them. Thread-safe, and usable after fork().
class Engine {
 public:
  /// The process-wide engine with default options.
  Engine();

  static Result<Engine> Make(EngineOptions options);

  /// The options with their defaults filled in.
  const EngineOptions& options() const;

  /// For Ebro's own use.
  const std::shared_ptr<Runtime>& runtime() const { return runtime_; }

 private:
  explicit Engine(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}

  std::shared_ptr<Runtime> runtime_;
};

/// Waits some seconds for the checksum files that follow commits to a remote store. This happens
/// by itself at exit() and fork(); call it sooner if a credential provider will not last till then.
void FinishBackgroundWork();

}  // namespace EBRO_EXPORT ebro
