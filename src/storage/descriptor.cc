#include "storage/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace ebro {

Status SystemError(std::string_view action, std::string_view path) {
  const int number = errno;
  ErrorCode code = ErrorCode::kIo;
  if (number == ENOENT) code = ErrorCode::kFileNotFound;
  if (number == EEXIST) code = ErrorCode::kFileExists;
  if (number == EACCES || number == EPERM || number == EROFS) code = ErrorCode::kAccessDenied;
  return Error(code, "cannot {} {}: {}", action, path, std::system_category().message(number));
}

Result<Descriptor> Descriptor::Open(std::string path, int flags) {
  const auto number = TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (number < 0) return SystemError("open", path);
  return Descriptor(static_cast<int>(number), std::move(path));
}

Result<Descriptor> Descriptor::CreateUnnamed(const std::string& directory) {
  std::string path =
      (directory.empty() ? std::filesystem::temp_directory_path().string() : directory) +
      "/ebro-XXXXXX";
  const int number = mkostemp(path.data(), O_CLOEXEC);
  if (number < 0) return SystemError("create", path);
  unlink(path.c_str());
  return Descriptor(number, std::move(path));
}

Result<Descriptor> Descriptor::StandardInput() {
  const int number = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  if (number < 0) return SystemError("read", "standard input");
  return Descriptor(number, "standard input");
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Status Descriptor::ReadAt(int64_t offset, std::span<uint8_t> out) const {
  while (!out.empty()) {
    const auto count = TEMP_FAILURE_RETRY(pread(number_, out.data(), out.size(), offset));
    if (count < 0) return SystemError("read", path_);
    if (count == 0) return Error(ErrorCode::kIo, "{} ends early, at byte {}", path_, offset);
    offset += count;
    out = out.subspan(count);
  }
  return Status::OK();
}

Status Descriptor::Append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto count = TEMP_FAILURE_RETRY(write(number_, bytes.data(), bytes.size()));
    if (count < 0) return SystemError("write", path_);
    bytes.remove_prefix(count);
  }
  return Status::OK();
}

Status Descriptor::Sync() const {
  // EINVAL: this file system has nothing to sync for such a file, as with many for directories.
  if (TEMP_FAILURE_RETRY(fsync(number_)) == 0 || errno == EINVAL) return Status::OK();
  return SystemError("sync", path_);
}

Status Descriptor::Close() {
  if (close(std::exchange(number_, -1)) == 0 || errno == EINTR) return Status::OK();
  return SystemError("write", path_);
}

}  // namespace ebro
