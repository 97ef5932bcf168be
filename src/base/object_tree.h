#pragma once

#include <map>
#include <string>

#include "ebro/store.h"

namespace ebro {

/// Asks an `ObjectStore::Wanted` as a walk of directories would, for a store that has only keys.
class ObjectTree {
 public:
  explicit ObjectTree(const ObjectStore::Wanted& wanted) : wanted_(wanted) {}

  bool Wants(std::string_view path) {
    for (size_t end = path.find('/'); end != path.npos; end = path.find('/', end + 1)) {
      const auto [directory, is_new] = directories_.try_emplace(std::string(path, 0, end + 1));
      if (is_new) directory->second = wanted_(directory->first);
      if (!directory->second) return false;
    }
    // Some tools mark a directory with an object.
    return !path.empty() && !path.ends_with('/') && wanted_(path);
  }

 private:
  const ObjectStore::Wanted& wanted_;
  std::map<std::string, bool> directories_;
};

}  // namespace ebro
