#pragma once

#include <cstdint>
#include <mutex>
#include <string_view>

#include "base/context.h"

namespace ebro {

/// Tells the engine's `on_progress` how far a task has come, and at the end that it is over.
/// Thread-safe.
class Meter {
 public:
  /// `task` must outlive it.
  Meter(const Context& context, std::string_view task, int64_t total);
  ~Meter();
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  void Add(int64_t done = 1);

 private:
  void Report() const;

  const std::function<void(const Progress&)>& listener_;
  std::mutex mutex_;
  Progress progress_;
};

/// Replaces the last line on standard error, which must be a terminal.
void ShowStatus(const char* text);

}  // namespace ebro
