#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace ebro::simulation {

/// Time and chance. Processes are threads of which only one runs at a time, and another takes over
/// only while it sleeps, so a seed decides all that happens.
class Scheduler {
 public:
  explicit Scheduler(uint64_t seed) : random_(seed) {}

  int64_t now_micros() const { return now_; }

  int64_t now_ms() const { return 1'800'000'000'000 + (now_ / 1000); }  // Since 1970.

  uint64_t Random() { return random_(); }
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  bool OneIn(int64_t count) { return Below(count) == 0; }

  /// Returns when all have ended, and all that was put off has happened.
  void Run(const std::vector<std::function<void()>>& processes);

  /// Only for a process.
  void Sleep(int64_t micros);

  /// `event` must not sleep.
  void PutOff(int64_t micros, std::function<void()> event);

  /// Counts what happened, and adds it to the trace.
  void Note(std::string_view what, std::string_view detail = "");

  std::string trace;
  std::map<std::string, int64_t, std::less<>> counts;

 private:
  /// Lets events happen up to one that wakes a process.
  void PassOn();

  std::mt19937_64 random_;
  int64_t now_ = 0;
  std::multimap<int64_t, std::function<bool()>> agenda_;  // Each says whether it woke a process.
};

}  // namespace ebro::simulation
