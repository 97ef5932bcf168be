#pragma once

#include "base/context.h"
#include "log/listing.h"
#include "protocol/file_batch.h"

// Reading checkpoints of every kind: classic, multi-part, and V2 with or without sidecars.
namespace ebro {

Result<TableActions> ReadCheckpointActions(const Context& context, const Location& table,
                                           const Checkpoint& checkpoint);

/// The sidecars that it refers to, by their paths within the log.
Result<std::vector<ObjectInfo>> ReadSidecars(const Context& context, const Location& table,
                                             const Checkpoint& checkpoint);

/// The live files and tombstones of one version.
struct FileState {
  int64_t version = -1;
  Detail detail = Detail::kAll;
  FileList live;
  FileList tombstones;  // Only at `Detail::kAll`.
};

/// Partition values are skipped unless the table is `partitioned`.
Result<FileState> ReadCheckpointFiles(const Context& context, const Location& table,
                                      const Checkpoint& checkpoint, Detail detail,
                                      bool partitioned);

using TakeFiles = std::function<Status(const FileState&)>;

/// The same in all detail, a part at a time and the last part first.
Status StreamCheckpointFiles(const Context& context, const Location& table,
                             const Checkpoint& checkpoint, bool partitioned, const TakeFiles& take);

}  // namespace ebro
