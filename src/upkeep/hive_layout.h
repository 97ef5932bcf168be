#pragma once

#include "protocol/partition_values.h"

namespace ebro {

/// The partitions that the directories of some files spell out, as in `day=2026-01-01/`.
struct HiveLayout {
  /// Fails unless every path has the same columns. `types` has those that need no guess, by name.
  static Result<HiveLayout> Of(const std::vector<std::string>& paths,
                               const arrow::FieldVector& types);

  arrow::FieldVector columns;
  std::vector<PartitionKey> keys;  // For each path.
};

}  // namespace ebro
