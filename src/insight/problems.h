#pragma once

#include <mutex>

#include "base/error.h"
#include "ebro/insight.h"

namespace ebro {

/// Gathers what is wrong with a table. Thread-safe.
class Problems {
 public:
  template <typename... Args>
  void Add(const char* kind, std::string_view file, fmt::format_string<Args...> detail,
           Args&&... args) {
    std::lock_guard lock(mutex_);
    all.push_back({kind, std::string(file), fmt::format(detail, std::forward<Args>(args)...)});
  }

  /// Notes a failure that is the table's fault, and passes any other on, such as the store's.
  Status Note(const char* kind, std::string_view file, const Status& status) {
    if (!IsDamagedOrMissing(status)) return status;
    Add(kind, file, "{}", status.message());
    return Status::OK();
  }

  std::vector<Verification::Problem> all;

 private:
  std::mutex mutex_;
};

}  // namespace ebro
