#include <chrono>
#include <cstring>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/object_tree.h"
#include "ebro/store.h"

namespace ebro {
namespace {

struct Object {
  ObjectInfo info;
  std::shared_ptr<const std::string> bytes;
};

class MemoryReader final : public ObjectReader {
 public:
  explicit MemoryReader(std::shared_ptr<const std::string> bytes) : bytes_(std::move(bytes)) {}

  int64_t size() const override { return std::ssize(*bytes_); }

  Status ReadAt(int64_t offset, std::span<uint8_t> out) const override {
    if (offset < 0 || offset > size() - std::ssize(out)) {
      return Error(ErrorCode::kIo, "read past the end of an object, at byte {}", offset);
    }
    std::copy_n(bytes_->data() + offset, out.size(), out.data());
    return Status::OK();
  }

 private:
  std::shared_ptr<const std::string> bytes_;
};

class MemoryWriter final : public ObjectWriter {
 public:
  MemoryWriter(ObjectStore& store, std::string path) : store_(store), path_(std::move(path)) {}

  Status Append(std::string_view bytes) override {
    bytes_ += bytes;
    return Status::OK();
  }
  Status Close() override { return store_.Put(path_, bytes_); }

 private:
  ObjectStore& store_;
  std::string path_;
  std::string bytes_;
};

class MemoryStore final : public ObjectStore {
 public:
  Result<std::vector<ObjectInfo>> List(const std::string& directory,
                                       std::string_view first_name) override {
    const std::string prefix = directory + "/";
    std::vector<ObjectInfo> objects;
    std::lock_guard lock(mutex_);
    for (auto entry = objects_.lower_bound(prefix + std::string(first_name));
         entry != objects_.end() && entry->first.starts_with(prefix); ++entry) {
      if (entry->first.rfind('/') < prefix.size()) objects.push_back(entry->second.info);
    }
    return objects;
  }

  Result<std::vector<ObjectInfo>> ListTree(const std::string& directory,
                                           const Wanted& wanted) override {
    const std::string prefix = directory + "/";
    std::vector<ObjectInfo> objects;
    ObjectTree tree(wanted);
    std::lock_guard lock(mutex_);
    for (auto entry = objects_.lower_bound(prefix);
         entry != objects_.end() && entry->first.starts_with(prefix); ++entry) {
      std::string name = entry->first.substr(prefix.size());
      if (tree.Wants(name)) objects.emplace_back(entry->second.info).name = std::move(name);
    }
    return objects;
  }

  Result<ObjectInfo> Stat(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const Object object, Find(path));
    return object.info;
  }

  Result<std::string> Get(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const Object object, Find(path));
    return *object.bytes;
  }

  Result<std::unique_ptr<ObjectReader>> Open(const std::string& path,
                                             int64_t /*size_hint*/) override {
    ARROW_ASSIGN_OR_RAISE(const Object object, Find(path));
    return std::make_unique<MemoryReader>(object.bytes);
  }

  Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) override {
    return std::make_unique<MemoryWriter>(*this, path);
  }

  Status Sync(const std::string& /*directory*/, std::span<const std::string> /*paths*/) override {
    return Status::OK();
  }

  Status PutIfAbsent(const std::string& path, std::string_view bytes,
                     Durability /*durability*/) override {
    std::lock_guard lock(mutex_);
    if (objects_.try_emplace(path, MakeObject(path, bytes)).second) return Status::OK();
    return Error(ErrorCode::kFileExists, "{} exists", path);
  }

  Status Put(const std::string& path, std::string_view bytes) override {
    std::lock_guard lock(mutex_);
    objects_.insert_or_assign(path, MakeObject(path, bytes));
    return Status::OK();
  }

  Status Delete(const std::string& path) override {
    std::lock_guard lock(mutex_);
    objects_.erase(path);
    return Status::OK();
  }

 private:
  Result<Object> Find(const std::string& path) {
    std::lock_guard lock(mutex_);
    const auto found = objects_.find(path);
    if (found == objects_.end()) return Error(ErrorCode::kFileNotFound, "{} does not exist", path);
    return found->second;
  }

  Object MakeObject(const std::string& path, std::string_view bytes) {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return {{path.substr(path.rfind('/') + 1), std::ssize(bytes),
             std::chrono::floor<std::chrono::milliseconds>(now).count(), std::to_string(++writes_)},
            std::make_shared<const std::string>(bytes)};
  }

  std::mutex mutex_;
  std::map<std::string, Object> objects_;
  int64_t writes_ = 0;
};

}  // namespace

std::shared_ptr<ObjectStore> MakeMemoryStore() { return std::make_shared<MemoryStore>(); }

}  // namespace ebro
