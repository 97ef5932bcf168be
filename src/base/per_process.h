#pragma once

#include <unistd.h>

#include <atomic>
#include <functional>
#include <memory>

namespace ebro {

/// An object that the child of a fork() gets anew. The inherited one is abandoned: its threads do
/// not exist there, its mutexes may be held, and its sockets are the parent's.
template <typename T>
class PerProcess {
 public:
  explicit PerProcess(std::function<std::unique_ptr<T>()> make =
                          [] { return std::make_unique<T>(); })
      : make_(std::move(make)), slot_(new Slot{make_()}) {}
  ~PerProcess() {
    if (slot_.load()->process == getpid()) delete slot_.load();
  }
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;

  T& operator*() {
    if (Slot* inherited = slot_.load(); inherited->process != getpid()) {
      auto* fresh = new Slot{make_()};
      if (!slot_.compare_exchange_strong(inherited, fresh)) delete fresh;
    }
    return *slot_.load()->object;
  }
  T* operator->() { return &**this; }

 private:
  struct Slot {
    std::unique_ptr<T> object;
    pid_t process = getpid();
  };

  std::function<std::unique_ptr<T>()> make_;
  std::atomic<Slot*> slot_;
};

}  // namespace ebro
