#pragma once

#include <cstdint>
#include <mutex>

#include "log/snapshot.h"

namespace ebro {

/// A table's log, with the newest snapshot seen so far. Thread-safe.
class TableLog {
 public:
  explicit TableLog(Location location) : location_(std::move(location)) {}

  const Location& location() const { return location_; }

  /// Reads any new commits. Null if there is no table, and there was none before.
  Result<SnapshotPtr> LatestIfAny(const Context& context);

  Result<SnapshotPtr> Latest(const Context& context);

  Result<SnapshotPtr> At(const Context& context, int64_t version);

  /// The latest that has been seen, without asking the store; null if none has.
  SnapshotPtr Known();

  /// Keeps a snapshot to refresh from, unless a later one is known.
  void Remember(const SnapshotPtr& snapshot);

 private:
  /// Null if the log no longer continues from `known`.
  Result<SnapshotPtr> Refresh(const Context& context, const SnapshotPtr& known);
  /// Null if there is no table.
  Result<SnapshotPtr> Load(const Context& context, std::optional<int64_t> version);

  const Location location_;
  std::mutex mutex_;
  SnapshotPtr newest_;
};

}  // namespace ebro
