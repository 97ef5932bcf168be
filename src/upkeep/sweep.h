#pragma once

#include "ebro/upkeep.h"
#include "log/snapshot.h"
#include "upkeep/file_ledger.h"
#include "upkeep/loans.h"

namespace ebro {

/// The directories on the way to a file, outermost first.
std::vector<std::string> DirectoriesOf(std::string_view path);

/// Finds the files that may go.
class Sweep {
 public:
  Sweep(const Context& context, SnapshotPtr base, const VacuumPlan& plan, int64_t cutoff_ms);

  Status Run();

  /// Spares the files that commits up to `version` have brought in since, as a restore does, and
  /// those of new clones.
  Status CatchUp(int64_t version);

  /// Lets the next lite vacuum start where this one ends.
  Status Record() const;

  std::vector<ObjectInfo> files;

 private:
  int64_t LastCommitBy(int64_t time_ms) const;
  Result<int64_t> FirstUnswept() const;

  /// No commit names the file of state that it replaces, so that comes from the version before.
  Status FollowStateAfter(int64_t version);
  Status ReadCommits(int64_t first);

  /// Whether a name in the table's directories may be that of its data.
  bool IsVisible(std::string_view path) const;
  Status Walk();
  Status FindNamed();
  void SpareTables(const std::vector<std::string>& roots);
  void KeepExpired();

  const Context& context_;
  const SnapshotPtr base_;
  const Location& table_;
  const bool is_lite_;
  const int64_t cutoff_ms_;
  const int64_t orphan_cutoff_ms_;
  FileLedger ledger_;
  Listing listing_;
  Loans loans_;
};

}  // namespace ebro
