#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <set>
#include <system_error>

#include "base/error.h"
#include "base/executor.h"
#include "ebro/store.h"
#include "storage/descriptor.h"

namespace ebro {
namespace {

/// Syncs wait for the device, and a journalling file system serves concurrent ones together.
constexpr int kSyncThreads = 16;

std::string ParentOf(const std::string& path) {
  return path.substr(0, std::max<size_t>(1, path.rfind('/')));
}

ObjectInfo InfoOf(std::string name, const struct stat& status) {
  const timespec& time = status.st_mtim;
  return {std::move(name), status.st_size, (time.tv_sec * 1000) + (time.tv_nsec / 1'000'000),
          fmt::format("{}-{}-{}.{}", status.st_ino, status.st_size, time.tv_sec, time.tv_nsec)};
}

Status SyncPath(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const Descriptor file, Descriptor::Open(path, O_RDONLY));
  return file.Sync();
}

/// Syncs the entries that lead to a directory. Whoever made them may not have done so yet.
Status SyncAncestors(std::string directory) {
  while (directory != "/") {
    directory = ParentOf(directory);
    // Nobody with our rights can have just made an entry in a directory that we cannot change.
    if (access(directory.c_str(), R_OK | W_OK) != 0) break;
    ARROW_RETURN_NOT_OK(SyncPath(directory));
  }
  return Status::OK();
}

Status MakeDirectories(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return Status::OK();
  if (errno == ENOENT) {
    ARROW_RETURN_NOT_OK(MakeDirectories(ParentOf(path)));
    if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return Status::OK();
  }
  return SystemError("create the directory", path);
}

Result<Descriptor> CreateFile(const std::string& path) {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL;
  // A vacuum may take an empty directory away again at any moment.
  for (int tries = 8;; --tries) {
    auto file = Descriptor::Open(path, kFlags);
    if (!Is(file.status(), ErrorCode::kFileNotFound) || tries == 0) return file;
    const Status made = MakeDirectories(ParentOf(path));
    if (!Is(made, ErrorCode::kFileNotFound)) ARROW_RETURN_NOT_OK(made);
  }
}

/// Calls `visit` with the open directory and each of its entries. A missing one has none.
Status VisitDirectory(const std::string& path,
                      const std::function<Status(int, const dirent&)>& visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(path.c_str()), closedir);
  if (!stream)
    return errno == ENOENT || errno == ENOTDIR ? Status::OK() : SystemError("list", path);
  while (true) {
    errno = 0;
    const dirent* entry = readdir(stream.get());  // NOLINT(concurrency-mt-unsafe): own stream.
    if (entry == nullptr) return errno == 0 ? Status::OK() : SystemError("list", path);
    if (entry->d_name == std::string_view(".") || entry->d_name == std::string_view("..")) continue;
    ARROW_RETURN_NOT_OK(visit(dirfd(stream.get()), *entry));
  }
}

/// A complete file under a hidden name beside its destination. The name goes with this object.
class Draft {
 public:
  explicit Draft(const std::string& destination) {
    uint64_t nonce = 0;
    std::ignore = getrandom(&nonce, sizeof nonce, 0);  // A clash only fails the exclusive create.
    path_ = fmt::format("{}/.{:016x}.tmp", ParentOf(destination), nonce);
  }
  ~Draft() { unlink(path()); }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const char* path() const { return path_.c_str(); }

  Status Write(std::string_view bytes, Durability durability) const {
    ARROW_ASSIGN_OR_RAISE(Descriptor file, CreateFile(path_));
    ARROW_RETURN_NOT_OK(file.Append(bytes));
    if (durability != Durability::kBestEffort) ARROW_RETURN_NOT_OK(file.Sync());
    return file.Close();
  }

 private:
  std::string path_;
};

/// Gives a draft its final name unless that is taken. A plain rename would replace a commit.
Status NameExclusively(const char* draft, const std::string& path) {
  const auto unsupported = [] {
    return errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM;
  };
  if (renameat2(AT_FDCWD, draft, AT_FDCWD, path.c_str(), RENAME_NOREPLACE) == 0)
    return Status::OK();
  if (unsupported() && linkat(AT_FDCWD, draft, AT_FDCWD, path.c_str(), 0) == 0) return Status::OK();
  if (unsupported()) {
    return Error(
        ErrorCode::kUnsupportedFeature,
        "the file system has neither hard links nor a rename that refuses to replace, so "
        "a commit could overwrite another writer's; keep the table on another file system");
  }
  const bool may_have_landed = errno == EIO || errno == ETIMEDOUT || errno == ESTALE;
  const Status failure = SystemError("publish", path);
  return may_have_landed ? MakeError(ErrorCode::kOutcomeUnknown, failure.message()) : failure;
}

class LocalReader final : public ObjectReader {
 public:
  LocalReader(Descriptor file, int64_t size) : file_(std::move(file)), size_(size) {}

  int64_t size() const override { return size_; }
  Status ReadAt(int64_t offset, std::span<uint8_t> out) const override {
    return file_.ReadAt(offset, out);
  }

 private:
  Descriptor file_;
  int64_t size_;
};

class LocalWriter final : public ObjectWriter {
 public:
  explicit LocalWriter(Descriptor file) : file_(std::move(file)) {}

  Status Append(std::string_view bytes) override {
    constexpr size_t kWriteBackBytes = 4 << 20;
    ARROW_RETURN_NOT_OK(file_.Append(bytes));
    unflushed_ += bytes.size();
    if (unflushed_ >= kWriteBackBytes) StartWriteBack();
    return Status::OK();
  }

  Status Close() override {
    StartWriteBack();
    return file_.Close();
  }

 private:
  /// Lets the device work while we encode, so that the final sync finds little left to do.
  void StartWriteBack() {
    sync_file_range(file_.number(), 0, 0, SYNC_FILE_RANGE_WRITE);
    unflushed_ = 0;
  }

  Descriptor file_;
  size_t unflushed_ = 0;
};

class LocalStore final : public ObjectStore {
 public:
  Result<std::vector<ObjectInfo>> List(const std::string& directory,
                                       std::string_view first_name) override {
    std::vector<ObjectInfo> objects;
    ARROW_RETURN_NOT_OK(VisitDirectory(directory, [&](int opened, const dirent& entry) {
      if (entry.d_name < first_name) return Status::OK();
      struct stat status{};
      if (fstatat(opened, entry.d_name, &status, 0) != 0 && errno != ENOENT)
        return SystemError("list", directory);
      if (S_ISREG(status.st_mode)) objects.push_back(InfoOf(entry.d_name, status));
      return Status::OK();
    }));
    std::ranges::sort(objects, {}, &ObjectInfo::name);
    return objects;
  }

  Result<std::vector<ObjectInfo>> ListTree(const std::string& directory,
                                           const Wanted& wanted) override {
    std::vector<ObjectInfo> objects;
    for (std::vector<std::string> waiting = {""}; !waiting.empty();) {
      const std::string inner = std::move(waiting.back());
      waiting.pop_back();
      const std::string path = fmt::format("{}/{}", directory, inner);
      ARROW_RETURN_NOT_OK(VisitDirectory(path, [&](int opened, const dirent& entry) {
        std::string name = inner + entry.d_name;
        // Most file systems tell the kind, and then an unwanted file costs no call.
        if (entry.d_type == DT_REG && !wanted(name)) return Status::OK();
        struct stat status{};
        if (fstatat(opened, entry.d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 && errno != ENOENT)
          return SystemError("list", path);
        if (S_ISDIR(status.st_mode) && wanted(name + "/")) waiting.push_back(name + "/");
        if (S_ISLNK(status.st_mode)) objects.push_back({name, -1});
        if (S_ISREG(status.st_mode) && (entry.d_type == DT_REG || wanted(name)))
          objects.push_back(InfoOf(std::move(name), status));
        return Status::OK();
      }));
    }
    return objects;
  }

  Result<bool> RemoveDirectory(const std::string& path) override {
    if (rmdir(path.c_str()) == 0) return true;
    if (errno == ENOTEMPTY || errno == EEXIST || errno == ENOENT || errno == ENOTDIR ||
        errno == EBUSY)
      return false;
    return SystemError("remove the directory", path);
  }

  Result<ObjectInfo> Stat(const std::string& path) override {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return SystemError("find", path);
    return InfoOf(path.substr(path.rfind('/') + 1), status);
  }

  Result<std::string> Get(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const auto file, Open(path, 0));
    constexpr size_t kRoomForPadding = 64;  // Saves the JSON parser a copy.
    std::string bytes;
    bytes.reserve(file->size() + kRoomForPadding);
    bytes.resize(file->size());
    ARROW_RETURN_NOT_OK(file->ReadAt(0, {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()}));
    return bytes;
  }

  Result<std::unique_ptr<ObjectReader>> Open(const std::string& path,
                                             int64_t /*size_hint*/) override {
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    ARROW_ASSIGN_OR_RAISE(Descriptor file, Descriptor::Open(path, O_RDONLY | O_NONBLOCK));
    struct stat status{};
    if (fstat(file.number(), &status) != 0) return SystemError("read", path);
    return std::make_unique<LocalReader>(std::move(file), status.st_size);
  }

  Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(Descriptor file, CreateFile(path));
    return std::make_unique<LocalWriter>(std::move(file));
  }

  Status Sync(const std::string& directory, std::span<const std::string> paths) override {
    std::set<std::string> distinct;
    for (const std::string& relative : paths) {
      std::string path = fmt::format("{}/{}", directory, relative);
      while (distinct.insert(path).second && path.size() > directory.size()) path = ParentOf(path);
    }
    const std::vector<std::string> all(distinct.rbegin(), distinct.rend());
    return syncers_.ParallelFor(all.size(), [&](size_t i) { return SyncPath(all[i]); });
  }

  Status PutIfAbsent(const std::string& path, std::string_view bytes,
                     Durability durability) override {
    const Draft draft(path);
    ARROW_RETURN_NOT_OK(draft.Write(bytes, durability));
    if (durability == Durability::kSyncedWithParents) {
      ARROW_RETURN_NOT_OK(SyncAncestors(ParentOf(path)));
    }
    ARROW_RETURN_NOT_OK(NameExclusively(draft.path(), path));
    if (durability == Durability::kBestEffort) return Status::OK();
    const Status status = SyncPath(ParentOf(path));
    return status.ok() ? status : MakeError(ErrorCode::kOutcomeUnknown, status.message());
  }

  Status Put(const std::string& path, std::string_view bytes) override {
    const Draft draft(path);
    ARROW_RETURN_NOT_OK(draft.Write(bytes, Durability::kBestEffort));
    return rename(draft.path(), path.c_str()) == 0 ? Status::OK() : SystemError("replace", path);
  }

  Status Delete(const std::string& path) override {
    if (unlink(path.c_str()) == 0 || errno == ENOENT) return Status::OK();
    return SystemError("delete", path);
  }

 private:
  Executor syncers_{kSyncThreads};
};

}  // namespace

std::shared_ptr<ObjectStore> MakeLocalStore() { return std::make_shared<LocalStore>(); }

}  // namespace ebro
