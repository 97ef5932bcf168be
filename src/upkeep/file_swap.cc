#include "upkeep/file_swap.h"

#include <unordered_set>

#include "base/progress.h"
#include "protocol/deletion_vector.h"

namespace ebro {
namespace {

std::vector<DataFile> FilesNotIn(const Location& table, const FileList& files,
                                 const FileList& others) {
  const auto identity = [&](const FileBatch& batch, int64_t row) {
    const auto vector = batch.deletion_vector(row);
    return table.NameOf(batch.path(row)) + '\0' + (vector ? vector->UniqueId() : "");
  };
  std::unordered_set<std::string> known;
  for (const FileBatch& batch : others) {
    for (int64_t row = 0; row < batch.size(); ++row) known.insert(identity(batch, row));
  }
  std::vector<DataFile> rest;
  for (const FileBatch& batch : files) {
    for (int64_t row = 0; row < batch.size(); ++row) {
      if (!known.contains(identity(batch, row))) rest.push_back(batch.Get(row));
    }
  }
  return rest;
}

Result<bool> Exists(const Location& table, std::string_view uri) {
  ARROW_ASSIGN_OR_RAISE(const std::string path, table.Resolve(uri));
  const Status status = table.store().Stat(path).status();
  if (status.ok() || Is(status, ErrorCode::kFileNotFound)) return status.ok();
  return status;
}

}  // namespace

Result<FileSwap> FileSwap::Between(const Context& context, const Snapshot& from,
                                   const Snapshot& to) {
  ARROW_ASSIGN_OR_RAISE(const auto before, from.Files(context, Detail::kAll));
  ARROW_ASSIGN_OR_RAISE(const auto after, to.Files(context, Detail::kAll));
  return FileSwap{FilesNotIn(from.location(), before->live, after->live),
                  FilesNotIn(from.location(), after->live, before->live)};
}

Result<std::vector<std::optional<std::string>>> FindMissing(const Context& context,
                                                            const Location& table,
                                                            const std::vector<DataFile>& files) {
  std::vector<std::optional<std::string>> missing(files.size());
  Meter meter(context, "Looking for files", std::ssize(files));
  ARROW_RETURN_NOT_OK(table.ForRequests(context).ForEach(
      files.size(), std::ssize(files) << 10, [&](size_t i) -> Status {
        meter.Add();
        std::optional<std::string> vector;
        if (const auto& it = files[i].deletion_vector)
          vector = UriOfVector(*it).ValueOr(std::nullopt);
        for (const auto& uri : {vector, std::optional(files[i].path)}) {
          ARROW_ASSIGN_OR_RAISE(const bool exists, uri ? Exists(table, *uri) : true);
          if (!exists) missing[i] = uri;
        }
        return Status::OK();
      }));
  return missing;
}

Status CheckPresent(const Context& context, const Location& table,
                    const std::vector<DataFile>& files) {
  ARROW_ASSIGN_OR_RAISE(auto missing, FindMissing(context, table, files));
  std::erase(missing, std::nullopt);
  if (missing.empty()) return Status::OK();
  return Error(
      ErrorCode::kFileNotFound,
      "{} of the files that this needs {} gone, such as {}; a vacuum may have deleted them",
      missing.size(), missing.size() == 1 ? "is" : "are", table.NameOf(missing[0].value_or("")));
}

}  // namespace ebro
