#pragma once

#include <map>
#include <memory>
#include <string>

#include "ebro/store.h"
#include "scheduler.h"

namespace ebro::simulation {

/// A store whose objects age by the scheduler's time. It keeps a copy of the commits that it
/// deletes, for the checker.
class TimedStore final : public ObjectStore {
 public:
  TimedStore(const Scheduler& scheduler, std::shared_ptr<ObjectStore> real)
      : scheduler_(scheduler), real_(std::move(real)) {}

  Result<std::vector<ObjectInfo>> List(const std::string& directory,
                                       std::string_view first) override {
    return WithTimes(directory, real_->List(directory, first));
  }
  Result<std::vector<ObjectInfo>> ListTree(const std::string& directory,
                                           const Wanted& wanted) override {
    return WithTimes(directory, real_->ListTree(directory, wanted));
  }
  Result<ObjectInfo> Stat(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(ObjectInfo object, real_->Stat(path));
    object.modified_ms = times_ms[path];
    return object;
  }
  Result<std::string> Get(const std::string& path) override { return real_->Get(path); }
  Result<std::unique_ptr<ObjectReader>> Open(const std::string& path, int64_t size) override {
    return real_->Open(path, size);
  }
  Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) override {
    Touch(path);
    return real_->Create(path);
  }
  Status Sync(const std::string& directory, std::span<const std::string> paths) override {
    return real_->Sync(directory, paths);
  }
  Status PutIfAbsent(const std::string& path, std::string_view bytes,
                     Durability durability) override {
    if (!real_->Stat(path).ok()) Touch(path);
    return real_->PutIfAbsent(path, bytes, durability);
  }
  Status Put(const std::string& path, std::string_view bytes) override {
    Touch(path);
    return real_->Put(path, bytes);
  }
  Status Delete(const std::string& path) override {
    last_write_ms = scheduler_.now_ms();
    if (const auto bytes = real_->Get(path); bytes.ok() && IsCommit(path))
      deleted_commits.emplace(path, *bytes);
    return real_->Delete(path);
  }
  Result<bool> RemoveDirectory(const std::string& path) override {
    return real_->RemoveDirectory(path);
  }

  static bool IsCommit(std::string_view path) {
    return path.ends_with(".json") && path.substr(path.rfind('/') + 1).size() == 25;
  }

  // By path.
  std::map<std::string, int64_t> times_ms;
  std::multimap<std::string, std::string> deleted_commits;

  int64_t last_write_ms = 0;

 private:
  void Touch(const std::string& path) { last_write_ms = times_ms[path] = scheduler_.now_ms(); }

  Result<std::vector<ObjectInfo>> WithTimes(const std::string& directory,
                                            Result<std::vector<ObjectInfo>> found) {
    ARROW_RETURN_NOT_OK(found);
    for (ObjectInfo& object : *found) object.modified_ms = times_ms[directory + "/" + object.name];
    return found;
  }

  const Scheduler& scheduler_;
  std::shared_ptr<ObjectStore> real_;
};

}  // namespace ebro::simulation
