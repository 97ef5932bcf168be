#include "storage/object_cache.h"

namespace ebro {

bool ObjectCache::Has(const std::string& name) const {
  std::lock_guard lock(mutex_);
  return objects_.contains(name);
}

std::optional<std::string> ObjectCache::Find(const std::string& name) const {
  std::lock_guard lock(mutex_);
  const auto found = objects_.find(name);
  return found != objects_.end() ? std::optional(found->second) : std::nullopt;
}

void ObjectCache::Keep(const std::string& name, std::string_view bytes) {
  constexpr size_t kMostBytes = 16 << 20;
  constexpr size_t kMostObjects = 2048;
  if (std::ssize(bytes) > kLargestObject) return;
  std::lock_guard lock(mutex_);
  const auto [object, is_new] = objects_.try_emplace(name, bytes);
  if (!is_new) return;
  oldest_first_.push_back(object);
  for (bytes_ += bytes.size(); bytes_ > kMostBytes || objects_.size() > kMostObjects;
       oldest_first_.pop_front()) {
    bytes_ -= oldest_first_.front()->second.size();
    objects_.erase(oldest_first_.front());
  }
}

}  // namespace ebro
