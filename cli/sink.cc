#include "sink.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include <arrow/io/file.h>
#include <arrow/util/io_util.h>
#include <fmt/format.h>

#include "ebro/engine.h"
#include "terminal.h"

namespace ebro::cli {
namespace {

namespace fs = std::filesystem;

Status Named(const Status& status, const std::string& path) {
  const int number = arrow::internal::ErrnoFromStatus(status);
  if (number == 0) return status;
  return MakeError(ErrorCode::kIo,
                   fmt::format("cannot write {}: {}", path.empty() ? "the output" : path,
                               std::generic_category().message(number)));
}

}  // namespace

Result<std::shared_ptr<Sink>> Sink::Open(const std::string& path) {
  auto sink = std::make_shared<Sink>();
  sink->path_ = path;
  std::error_code ignored;
  const fs::file_status earlier = fs::status(path, ignored);
  // These are names for files that are already open.
  if (!path.empty() && !path.starts_with("/dev/std") && !path.starts_with("/dev/fd/") &&
      !path.starts_with("/proc/") && (!fs::exists(earlier) || fs::is_regular_file(earlier))) {
    if (fs::exists(earlier) && access(path.c_str(), W_OK) != 0)
      return Named(arrow::internal::IOErrorFromErrno(errno), path);
    if (fs::exists(earlier)) sink->path_ = fs::canonical(path);
    sink->draft_ =
        fs::path(sink->path_)
            .replace_filename(fmt::format(".ebro-{:x}.tmp", arrow::internal::GetRandomSeed()));
  }
  const auto file =
      path.empty() ? arrow::io::FileOutputStream::Open(dup(STDOUT_FILENO))
                   : arrow::io::FileOutputStream::Open(sink->draft_.empty() ? path : sink->draft_);
  ARROW_RETURN_NOT_OK(Named(file.status(), path));
  if (!sink->draft_.empty() && fs::exists(earlier))
    fs::permissions(sink->draft_, earlier.permissions());
  sink->is_terminal_ = isatty((*file)->file_descriptor()) != 0;
  sink->file_ = *file;
  return sink;
}

Sink::~Sink() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

Status Sink::Write(const void* data, int64_t size) {
  const std::string_view bytes(static_cast<const char*>(data), size);
  position_ += size;
  const Status status = is_terminal_ ? file_->Write(PrintableLines(bytes)) : file_->Write(bytes);
  if (arrow::internal::ErrnoFromStatus(status) == EPIPE) {
    FinishBackgroundWork();
    std::quick_exit(kClosedPipe);
  }
  return Named(status, path_);
}

Status Sink::Finish() {
  ARROW_RETURN_NOT_OK(Named(Close(), path_));
  if (!draft_.empty()) fs::rename(draft_, path_);
  return Status::OK();
}

}  // namespace ebro::cli
