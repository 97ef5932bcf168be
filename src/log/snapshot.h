#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "base/cancellation.h"
#include "base/context.h"
#include "log/checkpoint_reader.h"
#include "log/checksum.h"
#include "log/listing.h"
#include "protocol/table_definition.h"

namespace ebro {

class Snapshot;
using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// One version of a table. Immutable and thread-safe; the file list is loaded when first needed.
class Snapshot : public std::enable_shared_from_this<Snapshot> {
 public:
  /// `earlier`, if set, is an earlier version of the same table, whose work is reused.
  static Result<SnapshotPtr> Load(const Context& context, const Location& location,
                                  const Listing& listing, LogSegment segment,
                                  const SnapshotPtr& earlier);

  /// The version after `earlier`, or the first if that is null, without reading the log.
  static Result<SnapshotPtr> After(const SnapshotPtr& earlier, const Location& location,
                                   const ObjectInfo& commit, const TableActions& actions);

  /// The table as a transaction sees it: `base`, under its version, with actions that are not
  /// committed.
  static Result<SnapshotPtr> WithPending(const SnapshotPtr& base, const TableActions& actions,
                                         std::vector<DataFile> adds, std::vector<DataFile> removes);

  /// The table as a worker sees it: some of its files, and no log.
  static Result<SnapshotPtr> Detached(const Location& location, int64_t version,
                                      TableActions actions, const std::vector<DataFile>& files);

  int64_t version() const { return segment_.version; }
  const Location& location() const { return location_; }
  const LogSegment& segment() const { return segment_; }
  const DefinitionPtr& table() const { return table_; }
  const TableActions& actions() const { return actions_; }
  /// Unset unless a checksum gave them, or they have been counted.
  std::optional<FileTotals> totals() const;

  /// Calls `count` unless they are known, after waiting for any other thread that is at it.
  Result<FileTotals> Totals(const std::function<Result<FileTotals>()>& count) const;

  /// The files, with at least this much detail.
  Result<std::shared_ptr<const FileState>> Files(const Context& context, Detail detail) const;

  /// Asks a remote store for what `Files` will need.
  void PrefetchFiles(const Context& context) const;

 private:
  Snapshot(Location location, LogSegment segment)
      : location_(std::move(location)), segment_(std::move(segment)) {}

  Status LoadActions(const Context& context, const Listing& listing, const SnapshotPtr& earlier);
  Status Complete(const SnapshotPtr& earlier);
  Result<FileState> Replay(const Context& context, const LogSegment& segment, Detail detail) const;

  struct Pending {
    Result<FileState> Apply(const Context& context, Detail detail) const;

    SnapshotPtr base;
    std::vector<DataFile> adds;
    std::vector<DataFile> removes;
  };

  Location location_;
  LogSegment segment_;
  TableActions actions_;
  DefinitionPtr table_;
  std::optional<Pending> pending_;
  std::optional<int64_t> claimed_files_;  // By this version's checksum.

  // Other threads hold these for long, and the child of a fork must not wait for them.
  mutable PerProcess<InterruptibleMutex> totals_mutex_;
  mutable std::optional<FileTotals> totals_;

  mutable PerProcess<InterruptibleMutex> mutex_;
  mutable std::shared_ptr<const FileState>
      files_;  // Of this version, or an earlier one to build on.
};

}  // namespace ebro
