#pragma once

#include <set>

#include "expr/bound.h"
#include "protocol/actions.h"
#include "txn/staged_files.h"

namespace ebro {

/// `add` actions as their lines in the log, which take a third of the memory. Others own the text.
struct AddLines {
  void Include(const AddLines& more);

  std::vector<std::string_view> texts;
  int64_t files = 0;
  int64_t bytes = 0;
};

/// What an operation wants to commit. It says nothing of the version that it will get.
struct ChangeSet {
  /// Whether there is nothing to record, so that no commit is needed.
  bool empty() const {
    return !is_marker && adds.empty() && add_lines.files == 0 && removes.empty() &&
           user_metadata.empty() && !actions.protocol && !actions.metadata &&
           actions.transactions.empty() && actions.domains.empty();
  }

  /// Takes in changes that were made on top of these. If one has change files, both must.
  void Then(const ChangeSet& later);

  /// The same for changes that remove none of these ones' files, at a cost that is only theirs.
  void Beside(const ChangeSet& later);

  /// Lists staged files in `adds` or `change_files`. The commit makes them durable.
  void Take(std::shared_ptr<StagedFiles> files, std::vector<DataFile>& list);

  /// Has the staged files that these changes do not name deleted, even if they are committed.
  void DiscardUnnamed() const;

  TableActions actions;
  std::vector<DataFile> adds;
  /// More, of new files that nothing needs to look into or to stamp.
  AddLines add_lines;
  std::vector<DataFile> removes;
  std::vector<DataFile> change_files;
  bool data_change = true;
  /// The actions only say more about files: none joins the table or leaves it.
  bool restates_files = false;
  /// The commit is worth making for its record alone.
  bool is_marker = false;
  /// The new files, which a commit keeps if it lands or may have.
  std::vector<std::shared_ptr<StagedFiles>> staged;

  std::string operation;
  std::map<std::string, std::string> parameters;
  std::map<std::string, int64_t> metrics;
  /// The user's own entries for the commit's record, with values in JSON.
  std::map<std::string, std::string> user_metadata;
};

/// What an operation's result depends on.
struct ReadSet {
  bool reads_rows() const { return !conditions.empty() || !files.empty(); }

  void Include(const ReadSet& other);

  /// The rows that it looked for, present or not: those that meet any of these.
  std::vector<Bound> conditions;
  /// The files in which it found some, as `Location::NameOf` names them.
  std::set<std::string> files;
  std::set<std::string> app_ids;
  /// Any other commit is a conflict.
  bool exact_version = false;
};

}  // namespace ebro
