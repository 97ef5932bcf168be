#include "scheduler.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include <fmt/format.h>

namespace ebro::simulation {
namespace {

/// Where a process waits for its turn.
class Gate {
 public:
  bool Open() {
    {
      std::lock_guard lock(mutex_);
      is_open_ = true;
    }
    opened_.notify_one();
    return true;
  }

  void Pass() {
    std::unique_lock lock(mutex_);
    opened_.wait(lock, [this] { return std::exchange(is_open_, false); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  bool is_open_ = false;
};

thread_local Gate* own_gate = nullptr;

}  // namespace

void Scheduler::Run(const std::vector<std::function<void()>>& processes) {
  std::deque<Gate> gates(processes.size());
  std::vector<std::jthread> threads;
  for (size_t i = 0; i < processes.size(); ++i) {
    agenda_.emplace(now_ + Below(10'000), [&gate = gates[i]] { return gate.Open(); });
    threads.emplace_back([&, i] {
      own_gate = &gates[i];
      own_gate->Pass();
      processes[i]();
      PassOn();
    });
  }
  PassOn();
}

void Scheduler::Sleep(int64_t micros) {
  agenda_.emplace(now_ + micros, [gate = own_gate] { return gate->Open(); });
  PassOn();
  own_gate->Pass();
}

void Scheduler::PutOff(int64_t micros, std::function<void()> event) {
  agenda_.emplace(now_ + micros, [event = std::move(event)] {
    event();
    return false;
  });
}

void Scheduler::PassOn() {
  while (!agenda_.empty()) {
    const auto next = agenda_.extract(agenda_.begin());
    now_ = next.key();
    if (next.mapped()()) return;
  }
}

void Scheduler::Note(std::string_view what, std::string_view detail) {
  fmt::format_to(std::back_inserter(trace), "{:>10} {} {}\n", now_, what, detail);
  ++counts[std::string(what)];
}

}  // namespace ebro::simulation
