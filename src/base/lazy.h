#pragma once

#include <mutex>
#include <optional>

#include "base/cancellation.h"
#include "base/error.h"

namespace ebro {

/// A value that the first thread to need it computes. After a failure, the next one tries again.
template <typename T>
class Lazy {
 public:
  template <typename Compute>
  Result<const T*> Get(Compute compute) {
    std::lock_guard lock(mutex_);
    if (!value_) {
      ARROW_ASSIGN_OR_RAISE(value_, compute());
    }
    return &*value_;
  }

 private:
  InterruptibleMutex mutex_;
  std::optional<T> value_;
};

}  // namespace ebro
