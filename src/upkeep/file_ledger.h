#pragma once

#include <unordered_map>

#include "log/commit_range.h"
#include "txn/state_files.h"

namespace ebro {

/// Until when the table needed each file that its log names, by the path from its root.
class FileLedger {
 public:
  static constexpr int64_t kLive = INT64_MAX;

  struct Entry {
    int64_t needed_until_ms = INT64_MIN;
    bool is_seen = false;  // By a listing.
  };

  explicit FileLedger(const Location& table) : table_(table) {}

  /// Takes in the live files and the tombstones, with their deletion vectors.
  Status Note(const FileState& state);

  /// Takes in the files of Ebro's own state at some version. Later commits may then replace them.
  void FollowState(const TableActions& actions) { state_ = StateFilesOf(actions); }

  /// Counts the files of Ebro's own state as live.
  Status SpareState(const TableActions& actions);

  /// Takes in what a commit removed or replaced, and its change files.
  Status Note(const LoggedCommit& commit);

  /// Counts every file that a commit names as live.
  Status Spare(const LoggedCommit& commit);

  using Entries = std::unordered_map<std::string, Entry>;

  /// A file that is not under the root goes by its whole name, which starts with a slash.
  Entries& entries() { return entries_; }

 private:
  Status Note(std::string_view uri, const std::optional<DeletionVector>& vector, int64_t until_ms);

  const Location& table_;
  Entries entries_;
  std::map<std::string, int64_t> state_;
};

}  // namespace ebro
