#pragma once

#include <map>

#include "log/commit_range.h"
#include "protocol/properties.h"

namespace ebro {

// What a vacuum's two commits say.
inline constexpr const char* kVacuumStart = "VACUUM START";
inline constexpr const char* kVacuumEnd = "VACUUM END";
inline constexpr const char* kVacuumCutoff = "cutoffMillis";
inline constexpr const char* kVacuumStartVersion = "startVersion";

/// A vacuum stops deleting after this long, so that one which has died holds no restore off for
/// good.
inline constexpr int64_t kLongestVacuumMs = 12 * kHourMs;

/// Follows the log, for the vacuums that have begun and have not ended. Files that they are about
/// to delete may still be there.
class UnfinishedVacuums {
 public:
  /// Commits come oldest first. `is_wanted` picks the files to watch.
  void Follow(const LoggedCommit& commit, const std::function<bool(const DataFile&)>& is_wanted);

  /// Fails if one of them may delete a file that is watched.
  Status Check(const Context& context) const;

 private:
  int64_t first_removed_ms_ = INT64_MAX;
  std::map<int64_t, int64_t> threats_;  // When each began, by its first version.
};

}  // namespace ebro
