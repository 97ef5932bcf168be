#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ebro/error.h"
#include "ebro/export.h"

namespace EBRO_EXPORT ebro {

struct ObjectInfo {
  std::string name;  ///< The last segment of the path.
  int64_t size = 0;
  int64_t modified_ms = 0;
  std::string etag;  ///< Differs whenever the object was written anew.
};

/// An open object. Thread-safe.
class ObjectReader {
 public:
  virtual ~ObjectReader() = default;
  virtual int64_t size() const = 0;
  /// Fills all of `out`, or fails.
  virtual Status ReadAt(int64_t offset, std::span<uint8_t> out) const = 0;
};

/// A new object, which others may see half-written. Used by one thread at a time.
class ObjectWriter {
 public:
  virtual ~ObjectWriter() = default;
  virtual Status Append(std::string_view bytes) = 0;
  virtual Status Close() = 0;
};

enum class Durability : uint8_t {
  kBestEffort,         ///< For hints, which readers can do without.
  kSynced,             ///< Survives power loss once the call returns.
  kSyncedWithParents,  ///< So do the directories above it, which may be new.
};

/// Where tables live. Paths are separated by '/' and are not URI-encoded. A missing object is
/// `kFileNotFound`. Implementations are thread-safe.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  /// The objects directly in `directory` whose names sort at or after `first_name`, in order.
  /// A missing directory is empty. Objects that are created meanwhile may be left out.
  virtual Result<std::vector<ObjectInfo>> List(const std::string& directory,
                                               std::string_view first_name) = 0;
  virtual Result<ObjectInfo> Stat(const std::string& path) = 0;
  virtual Result<std::string> Get(const std::string& path) = 0;

  /// `size_hint` is the size that the log records; it saves a remote store one request.
  virtual Result<std::unique_ptr<ObjectReader>> Open(const std::string& path,
                                                     int64_t size_hint) = 0;

  /// Starts an object under a name that nobody else uses. Others can count on it only after `Sync`.
  virtual Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) = 0;

  /// Makes closed objects survive power loss. `paths` are relative to `directory`.
  virtual Status Sync(const std::string& directory, std::span<const std::string> paths) = 0;

  /// Publishes a whole object atomically and never replaces one. `kFileExists` means that the name
  /// is taken, and `kOutcomeUnknown` that the object may have been stored, or may yet be. After
  /// any other error it was not.
  virtual Status PutIfAbsent(const std::string& path, std::string_view bytes,
                             Durability durability) = 0;

  /// Publishes or replaces a whole object atomically, with best-effort durability.
  virtual Status Put(const std::string& path, std::string_view bytes) = 0;

  /// Deleting a missing object succeeds.
  virtual Status Delete(const std::string& path) = 0;

  /// Is asked about each object by its relative path, and before that about the directories above
  /// it, whose paths end in a slash.
  using Wanted = std::function<bool(std::string_view)>;

  /// The wanted objects in wanted directories, at any depth and in any order, named by their
  /// relative paths. A symbolic link is not followed: wanted or not, it is listed with the size -1.
  /// Vacuum and convert need this.
  virtual Result<std::vector<ObjectInfo>> ListTree(const std::string& /*directory*/,
                                                   const Wanted& /*wanted*/) {
    return MakeError(ErrorCode::kUnsupportedFeature, "the store cannot list a tree of objects");
  }

  /// Removes a directory if it is empty, and yields whether it did. Most stores have none.
  virtual Result<bool> RemoveDirectory(const std::string& /*path*/) { return false; }

  /// Whether each call takes a round trip. Ebro then makes fewer and larger ones, many at once.
  virtual bool is_remote() const { return false; }

  /// The whole of `List`, if one round trip gives it.
  virtual Result<std::optional<std::vector<ObjectInfo>>> ListIfShort(
      const std::string& /*directory*/) {
    return std::nullopt;
  }

  /// `PutIfAbsent`, for a store whose answer has the new object's `etag`. Otherwise that is empty.
  virtual Result<std::string> Claim(const std::string& path, std::string_view bytes,
                                    Durability durability) {
    ARROW_RETURN_NOT_OK(PutIfAbsent(path, bytes, durability));
    return std::string();
  }
};

/// The machine's file systems, by absolute path.
std::shared_ptr<ObjectStore> MakeLocalStore();

/// An empty store in this process's memory.
std::shared_ptr<ObjectStore> MakeMemoryStore();

}  // namespace EBRO_EXPORT ebro
