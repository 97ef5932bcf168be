#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/context.h"
#include "base/error.h"
#include "cloud/settings.h"
#include "ebro/options.h"
#include "ebro/store.h"
#include "storage/object_cache.h"

namespace ebro {

class ManagedLog;

/// A table's root in a store.
class Location {
 public:
  /// `path` is a local path, or a URI whose scheme names a cloud or one of the engine's stores.
  static Result<Location> Parse(std::string_view path, const Connection& connection);

  ObjectStore& store() const { return *store_; }
  bool is_remote() const { return store_->is_remote(); }

  /// The threads on which to make requests at once. A local store has none.
  Executor& requests() const;

  /// The context for work that mostly waits for the store.
  Context ForRequests(const Context& context) const {
    return is_remote() ? context.On(requests()) : context;
  }

  /// Runs work that the caller need not wait for: in the background if the store is remote, and
  /// then nobody learns of a failure.
  Status Eventually(std::function<Status()> work) const;
  /// The root's path in the store.
  const std::string& root() const { return root_; }
  /// The root as users know it: an absolute path or a URI.
  const std::string& name() const { return name_; }

  std::string PathOf(std::string_view relative) const {
    return root_ + "/" + std::string(relative);
  }

  /// The store's path for a URI in the log, which is absolute or relative to the root. A log
  /// cannot lead into another store.
  Result<std::string> Resolve(std::string_view uri) const;

  /// What users know the file at a URI in the log as. The same file always gets the same name.
  std::string NameOf(std::string_view uri) const;

  /// The file's path from the root, if a URI in the log names one under it.
  std::optional<std::string> RelativePathOf(std::string_view uri) const;

  /// What the log of another table can call a file at a path in the store.
  std::string AbsoluteUriOf(std::string_view path) const;

  /// Whether a table's path or URI has this one's scheme, or another name for it.
  bool SharesScheme(std::string_view path) const;

  /// The same root, with a cache of its own. That holds for one table, not for the next at its
  /// path.
  Location WithNewCache() const;

  /// The same root, whose log is seen through `store` as its catalog has it.
  Location Through(std::shared_ptr<ObjectStore> store, ManagedLog* managed) const;

  /// Null unless the table is catalog-managed.
  ManagedLog* managed() const { return managed_; }

  /// Null for a local store.
  ObjectCache* cache() const { return cache_.get(); }

 private:
  Location() = default;

  std::shared_ptr<ObjectStore> store_;
  std::shared_ptr<ObjectCache> cache_;
  ManagedLog* managed_ = nullptr;  // The store itself.
  bool has_threads_ = false;
  std::string scheme_;
  std::string root_;
  std::string name_;
};

/// By scheme. There is one of each for the process, so that every engine sees the same memory://
/// tables.
const std::map<std::string, std::shared_ptr<ObjectStore>>& GetBuiltInStores();

/// Unset unless a table's path is the URI of a cloud.
std::optional<Provider> CloudOf(std::string_view path);

/// Whether a URI from the log is relative and has nothing to decode.
bool IsPlainRelativePath(std::string_view uri);

/// Replaces each byte that `needs_escape` picks with %XX.
std::string PercentEncode(std::string_view text, bool (*needs_escape)(unsigned char));

/// A relative path as the URI that the log records.
std::string EncodePath(std::string_view path);

}  // namespace ebro
