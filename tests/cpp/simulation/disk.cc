#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <set>

#include <fmt/format.h>

#include "world.h"

namespace ebro::simulation {
namespace {

namespace fs = std::filesystem;

std::set<std::string> NamesIn(const fs::path& directory) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(directory)) names.insert(entry.path().filename());
  return names;
}

/// What the device has been made to keep, by inode. The store syncs from several threads.
struct Device {
  std::mutex mutex;
  std::map<ino_t, off_t> file_sizes;
  std::map<ino_t, std::set<std::string>> directory_entries;
  bool ignores_directories = false;
  bool fails_directories = false;
};

Device device;

class Disk final : public World {
 public:
  Disk(Scheduler& scheduler, Bug bug) : scheduler_(scheduler) {
    const fs::path memory = "/dev/shm";
    directory_ = (access(memory.c_str(), W_OK) == 0 ? memory : fs::temp_directory_path()) /
                 fmt::format("ebro-simulation-{}", getpid());
    fs::create_directory(directory_);
    device.file_sizes.clear();
    device.directory_entries.clear();
    device.ignores_directories = bug == Bug::kNoDirectorySync;
  }

  ~Disk() override {
    std::error_code ignored;
    fs::remove_all(directory_, ignored);
  }

  std::string root() const override { return directory_ / "new" / "table"; }

  std::shared_ptr<TimedStore> faultless() override { return store_; }

  std::shared_ptr<ObjectStore> StoreFor(Life& life,
                                        const std::shared_ptr<Clock>& /*clock*/) override {
    return std::make_shared<Store>(*this, life);
  }

  void LosePower() override { LoseUnsynced(directory_); }

 private:
  class Store final : public ObjectStore {
   public:
    Store(Disk& disk, Life& life)
        : disk_(disk), scheduler_(disk.scheduler_), real_(*disk.faultless()), life_(life) {}

    Result<std::vector<ObjectInfo>> List(const std::string& path, std::string_view first) override {
      ARROW_RETURN_NOT_OK(Begin("list", path));
      return real_.List(path, first);
    }

    Result<std::vector<ObjectInfo>> ListTree(const std::string& path,
                                             const Wanted& wanted) override {
      ARROW_RETURN_NOT_OK(Begin("list", path));
      return real_.ListTree(path, wanted);
    }
    Result<bool> RemoveDirectory(const std::string& path) override {
      ARROW_RETURN_NOT_OK(Begin("delete", path));
      return real_.RemoveDirectory(path);
    }
    Result<ObjectInfo> Stat(const std::string& path) override {
      ARROW_RETURN_NOT_OK(Begin("stat", path));
      return real_.Stat(path);
    }

    Result<std::string> Get(const std::string& path) override {
      ARROW_RETURN_NOT_OK(Begin("get", path));
      return real_.Get(path);
    }

    Result<std::unique_ptr<ObjectReader>> Open(const std::string& path, int64_t size) override {
      ARROW_RETURN_NOT_OK(Begin("open", path));
      return real_.Open(path, size);
    }

    Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) override {
      ARROW_RETURN_NOT_OK(Begin("create", path));
      return real_.Create(path);
    }

    Status Sync(const std::string& path, std::span<const std::string> paths) override {
      ARROW_RETURN_NOT_OK(Begin("sync", path));
      return real_.Sync(path, paths);
    }

    Status PutIfAbsent(const std::string& path, std::string_view bytes,
                       Durability durability) override {
      ARROW_RETURN_NOT_OK(Begin("claim", path));
      // The name is there and not yet synced: the moment at which a crash hurts most.
      device.fails_directories = scheduler_.OneIn(15);
      Status status = real_.PutIfAbsent(path, bytes, durability);
      if (std::exchange(device.fails_directories, false) && !status.ok()) {
        scheduler_.Note("fault: failed sync");
        life_.has_crashed = scheduler_.OneIn(2);
      }
      return status;
    }

    Status Put(const std::string& path, std::string_view bytes) override {
      ARROW_RETURN_NOT_OK(Begin("put", path));
      return real_.Put(path, bytes);
    }

    Status Delete(const std::string& path) override {
      ARROW_RETURN_NOT_OK(Begin("delete", path));
      return real_.Delete(path);
    }

   private:
    Status Begin(std::string_view call, const std::string& path) {
      if (!life_.has_crashed)
        scheduler_.Sleep(scheduler_.Below(scheduler_.OneIn(30) ? 100'000 : 2000));
      if (!life_.has_crashed && scheduler_.OneIn(300)) {
        scheduler_.Note("fault: crash", life_.name);
        life_.has_crashed = true;
      }
      if (life_.has_crashed) return MakeError(ErrorCode::kIo, "crashed");
      scheduler_.Note(call, life_.name + " " + path.substr(disk_.root().size()));
      if (!scheduler_.OneIn(200)) return Status::OK();
      scheduler_.Note("fault: device error");
      return MakeError(ErrorCode::kIo, "the device failed");
    }

    Disk& disk_;
    Scheduler& scheduler_;
    ObjectStore& real_;
    Life& life_;
  };

  /// A journal keeps the order of a directory's changes, so its unsynced names go or stay together.
  void LoseUnsynced(const fs::path& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) throw std::runtime_error("cannot find " + path.string());
    if (!S_ISDIR(status.st_mode)) {
      if (device.file_sizes[status.st_ino] == status.st_size) return;
      scheduler_.Note("fault: unsynced bytes lost");
      fs::resize_file(path,
                      device.file_sizes[status.st_ino] = scheduler_.Below(2) * status.st_size / 2);
      return;
    }
    const bool is_lucky = scheduler_.OneIn(4);
    for (const std::string& name : NamesIn(path)) {
      if (is_lucky || device.directory_entries[status.st_ino].contains(name)) {
        LoseUnsynced(path / name);
      } else {
        scheduler_.Note("fault: unsynced name lost");
        fs::remove_all(path / name);
      }
    }
    device.directory_entries[status.st_ino] = NamesIn(path);
  }

  Scheduler& scheduler_;
  fs::path directory_;
  std::shared_ptr<TimedStore> store_ = std::make_shared<TimedStore>(scheduler_, MakeLocalStore());
};

}  // namespace

std::unique_ptr<World> MakeDisk(Scheduler& scheduler, Bug bug) {
  return std::make_unique<Disk>(scheduler, bug);
}

}  // namespace ebro::simulation

/// Takes the place of the C library's, for the local store.
extern "C" [[gnu::visibility("default")]] int fsync(int fd) {
  using ebro::simulation::device;
  struct stat status{};
  if (fstat(fd, &status) != 0) return -1;
  std::lock_guard lock(device.mutex);
  if (!S_ISDIR(status.st_mode)) {
    device.file_sizes[status.st_ino] = status.st_size;
  } else if (device.fails_directories) {
    errno = EIO;
    return -1;
  } else if (!device.ignores_directories) {
    device.directory_entries[status.st_ino] =
        ebro::simulation::NamesIn(fmt::format("/proc/self/fd/{}", fd));
  }
  return 0;
}
