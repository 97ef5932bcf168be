#pragma once

#include "log/snapshot.h"

namespace ebro {

/// When each commit of a listing was made. The snapshot must outlive this object.
class CommitTimes {
 public:
  CommitTimes(const Snapshot& latest, const Listing& listing);

  Result<int64_t> Of(int64_t version) const;

  /// The same, for a commit that has been read.
  Result<int64_t> Of(int64_t version, const Json& commit_info) const;

  /// The first version from `low` to `high` that was committed after a time, or else `high + 1`.
  Result<int64_t> FirstAfter(int64_t time_ms, int64_t low, int64_t high) const;

 private:
  const Location& location_;
  std::map<int64_t, int64_t> file_times_;
  int64_t first_in_commit_ = INT64_MAX;
};

}  // namespace ebro
