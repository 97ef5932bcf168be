#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "txn/change_set.h"

namespace ebro {

/// What one attempt to commit adds to a change set.
struct Stamp {
  int64_t version;
  int64_t timestamp_ms;
  std::string transaction_id;
  /// The change set's own, as this attempt commits them.
  TableActions actions;
  std::optional<int64_t> in_commit_timestamp_ms;
  /// In place of the change set's, if a feature has added to them.
  std::optional<std::vector<DataFile>> adds;
  std::map<std::string, std::string> tags;
};

/// The content of the commit's file.
Result<std::string> FormatCommit(const ChangeSet& changes, const ReadSet& reads,
                                 const Stamp& stamp);

/// Fails for a value that is not JSON, and for a key that readers give a meaning of their own.
Status CheckUserMetadata(const std::map<std::string, std::string>& metadata);

}  // namespace ebro
