#include "upkeep/file_ledger.h"

#include <arrow/array.h>

#include "protocol/deletion_vector.h"

namespace ebro {

Status FileLedger::Note(std::string_view uri, const std::optional<DeletionVector>& vector,
                        int64_t until_ms) {
  std::optional<std::string> path = table_.RelativePathOf(uri);
  int64_t& until = entries_[path ? std::move(*path) : "/" + table_.NameOf(uri)].needed_until_ms;
  until = std::max(until, until_ms);
  if (!vector) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto stored, Annotate(UriOfVector(*vector),
                                                    fmt::format("the deletion vector of {}", uri)));
  return stored ? Note(*stored, std::nullopt, until_ms) : Status::OK();
}

Status FileLedger::Note(const FileState& state) {
  entries_.reserve(CountFiles(state.live) + CountFiles(state.tombstones));
  for (const FileBatch& files : state.live) {
    for (int64_t row = 0; row < files.size(); ++row)
      ARROW_RETURN_NOT_OK(Note(files.path(row), files.deletion_vector(row), kLive));
  }
  for (const FileBatch& files : state.tombstones) {
    // One without a time has that of its commit.
    const ArrayPtr times = files.column("deletionTimestamp");
    for (const uint32_t row : ValidRows(*times)) {
      ARROW_RETURN_NOT_OK(Note(files.path(row), files.deletion_vector(row),
                               As<arrow::Int64Array>(*times).Value(row)));
    }
  }
  return Status::OK();
}

Status FileLedger::Note(const LoggedCommit& commit) {
  // A store's clock may be ahead of the writers', by which a vacuum goes too.
  const int64_t time_ms =
      std::min(commit.timestamp_ms, commit.info["timestamp"].integer().value_or(INT64_MAX));
  for (const auto* files : {&commit.removes, &commit.moved_out, &commit.change_files}) {
    for (const DataFile& file : *files)
      ARROW_RETURN_NOT_OK(
          Note(file.path, file.deletion_vector, file.deletion_time_ms.value_or(time_ms)));
  }
  for (const auto& [name, number] : StateFilesOf(commit.actions)) {
    const int64_t replaced =
        std::exchange(state_.try_emplace(name, kNoStateFile).first->second, number);
    if (replaced != kNoStateFile)
      ARROW_RETURN_NOT_OK(Note(StatePath(replaced), std::nullopt, time_ms));
  }
  return Status::OK();
}

Status FileLedger::SpareState(const TableActions& actions) {
  for (const auto& [name, number] : StateFilesOf(actions)) {
    if (number != kNoStateFile) ARROW_RETURN_NOT_OK(Note(StatePath(number), std::nullopt, kLive));
  }
  return Status::OK();
}

Status FileLedger::Spare(const LoggedCommit& commit) {
  for (const auto* files : {&commit.adds, &commit.moved_in, &commit.change_files}) {
    for (const DataFile& file : *files)
      ARROW_RETURN_NOT_OK(Note(file.path, file.deletion_vector, kLive));
  }
  return SpareState(commit.actions);
}

}  // namespace ebro
