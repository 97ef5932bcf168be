#pragma once

#include "log/snapshot.h"

namespace ebro {

/// What deleted keys are filed under: the names, physical names and types of the keys and of the
/// sequence. A column is known again by its physical name or, once that is gone, by its name.
struct KeyIdentity {
  /// `keys` and `sequence` are columns of `table`, which is the base's definition or a later one.
  static KeyIdentity Of(const Snapshot& base, const TableDefinition& table, std::vector<int> keys,
                        const std::vector<int>& sequence);

  /// In the order of the stored files, which does not depend on the caller's.
  std::vector<int> keys;
  std::string name;
  /// That of the stored files. It differs if a column has changed since they were written.
  std::string stored_name;
  /// If there are no such files: those of keys that may be these, under another sequence, type or
  /// name.
  std::vector<std::string> doubtful_names;
};

std::string DeletedKeysState(std::string_view name, size_t level);

}  // namespace ebro
