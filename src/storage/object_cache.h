#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace ebro {

/// The content of some recent objects that never change, by name. Thread-safe.
class ObjectCache {
 public:
  static constexpr int64_t kLargestObject = 2 << 20;

  bool Has(const std::string& name) const;
  std::optional<std::string> Find(const std::string& name) const;
  void Keep(const std::string& name, std::string_view bytes);

 private:
  using Objects = std::map<std::string, std::string>;

  mutable std::mutex mutex_;
  Objects objects_;
  std::deque<Objects::iterator> oldest_first_;
  size_t bytes_ = 0;
};

}  // namespace ebro
