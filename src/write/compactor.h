#pragma once

#include "base/progress.h"
#include "write/file_roller.h"

namespace ebro {

/// Files of one partition, whose rows go into new files together.
struct Bin {
  PartitionKey key;
  std::vector<DataFile> files;
  /// Null until it has been started, which a bin without rows never is.
  std::shared_ptr<const FileRoller> output;
};

/// Writes the rows of each bin that are not masked, as they come. Large row groups that lose no row
/// are copied as they are, and small ones are joined. The meter counts the bytes of files.
Status JoinFiles(const Context& context, std::span<Bin> bins, const FileSettings& settings,
                 StagedFiles& staged, Meter& meter);

}  // namespace ebro
