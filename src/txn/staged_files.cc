#include "txn/staged_files.h"

#include <algorithm>

namespace ebro {

StagedFiles::~StagedFiles() {
  if (getpid() != process_) return;  // The parent of a fork() may yet commit them.
  // What cannot be deleted is harmless, and a vacuum will find it.
  std::ignore = CatchAs(ErrorCode::kIo, [&] {
    if (kept_)
      std::erase_if(created_, [&](const std::string& path) {
        return !discarded_.contains(EncodePath(path));
      });
    if (created_.empty()) return Status::OK();
    return location_.requests().ParallelFor(created_.size(), [&](size_t i) {
      const Status status = location_.store().Delete(location_.PathOf(created_[i]));
      return location_.is_remote() ? status
                                   : Status::OK();  // One that is down takes long to say so.
    });
  });
}

Result<std::unique_ptr<ObjectWriter>> StagedFiles::Create(const std::string& relative_path) {
  ARROW_ASSIGN_OR_RAISE(auto object, location_.store().Create(location_.PathOf(relative_path)));
  std::lock_guard lock(mutex_);
  created_.push_back(relative_path);
  return object;
}

Status StagedFiles::Put(const std::string& relative_path, std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(const auto object, Create(relative_path));
  ARROW_RETURN_NOT_OK(object->Append(bytes));
  return object->Close();
}

void StagedFiles::DiscardAllBut(const std::set<std::string>& named) {
  for (const DataFile& file : files_) {
    if (!named.contains(file.path)) discarded_.insert(file.path);
  }
}

void StagedFiles::Add(DataFile file, int64_t rows) {
  std::lock_guard lock(mutex_);
  files_.push_back(std::move(file));
  rows_ += rows;
}

void StagedFiles::Sort() { std::ranges::sort(files_, {}, &DataFile::path); }

Status StagedFiles::Sync() {
  if (!synced_) ARROW_RETURN_NOT_OK(location_.store().Sync(location_.root(), created_));
  synced_ = true;
  return Status::OK();
}

}  // namespace ebro
