#pragma once

#include "ebro/options.h"
#include "log/snapshot.h"

namespace ebro {

/// What one commit did to the rows.
struct LoggedCommit {
  /// `before` itself, unless the commit has a protocol or metadata. Clustering is left out.
  Result<DefinitionPtr> DefinitionAfter(const DefinitionPtr& before) const;

  /// A merge may rewrite files and change no row, and then it writes no change file.
  bool IsIdleMerge() const;

  int64_t version;
  int64_t timestamp_ms;
  TableActions actions;
  /// Only those that change data.
  std::vector<DataFile> adds;
  std::vector<DataFile> removes;
  std::vector<DataFile> change_files;
  Json info;
  /// The adds and removes that only move rows.
  std::vector<DataFile> moved_in;
  std::vector<DataFile> moved_out;
};

/// Most of a log is `add` actions, which not every reader needs.
enum class Adds : uint8_t { kRead, kSkipped };

/// Hands `visit` those of the listing's commits that are from `first` to `last`, oldest first. It
/// holds only a few at a time, and passes over any that have been cleaned away since.
Status VisitCommits(const Context& context, const Snapshot& latest, const Listing& listing,
                    int64_t first, int64_t last, const std::function<Status(LoggedCommit&)>& visit,
                    Adds adds = Adds::kRead);

/// The same, but fails with `kVersionNotFound` unless the log has all of them.
Status VisitAllCommits(const Context& context, const Snapshot& latest, int64_t first, int64_t last,
                       const std::function<Status(LoggedCommit&)>& visit, Adds adds = Adds::kRead);

/// The version that a range starts with. Fails as `ReadCommitRange` does.
Result<int64_t> FirstVersionOf(const Snapshot& latest, const CommitRange& range);

/// The commits of a range, oldest first, as far as `latest`. Empty for a range that starts just
/// after it. Fails if the log no longer holds all of them.
Result<std::vector<LoggedCommit>> ReadCommitRange(const Context& context, const Snapshot& latest,
                                                  const CommitRange& range);

}  // namespace ebro
