#include "txn/change_set.h"

#include <algorithm>

namespace ebro {
namespace {

template <typename T>
void Append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

}  // namespace

void AddLines::Include(const AddLines& more) {
  Append(texts, more.texts);
  files += more.files;
  bytes += more.bytes;
}

void ChangeSet::Then(const ChangeSet& later) {
  // A `remove` spells its path as the `add` did. The two cancel out.
  std::set<std::string> unpaired;
  for (const DataFile& file : later.removes) unpaired.insert(file.path);
  if (!unpaired.empty())
    std::erase_if(adds, [&](const DataFile& file) { return unpaired.erase(file.path) > 0; });
  const auto earlier = std::ssize(removes);
  Beside(later);
  const auto is_paired = [&](const DataFile& file) { return !unpaired.contains(file.path); };
  removes.erase(std::remove_if(removes.begin() + earlier, removes.end(), is_paired), removes.end());
}

void ChangeSet::Beside(const ChangeSet& later) {
  actions.Apply(later.actions);
  Append(removes, later.removes);
  Append(adds, later.adds);
  add_lines.Include(later.add_lines);
  Append(change_files, later.change_files);
  Append(staged, later.staged);
  for (const auto& [name, value] : later.metrics) metrics[name] += value;
  for (const auto& [key, value] : later.user_metadata) user_metadata[key] = value;
}

void ChangeSet::Take(std::shared_ptr<StagedFiles> files, std::vector<DataFile>& list) {
  files->Sort();
  Append(list, files->files());
  staged.push_back(std::move(files));
}

void ChangeSet::DiscardUnnamed() const {
  std::set<std::string> named;
  for (const auto* files : {&adds, &change_files}) {
    for (const DataFile& file : *files) named.insert(file.path);
  }
  for (const auto& files : staged) files->DiscardAllBut(named);
}

void ReadSet::Include(const ReadSet& other) {
  Append(conditions, other.conditions);
  files.insert(other.files.begin(), other.files.end());
  app_ids.insert(other.app_ids.begin(), other.app_ids.end());
  exact_version = exact_version || other.exact_version;
}

}  // namespace ebro
