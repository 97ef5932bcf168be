#pragma once

#include <string>

#include <arrow/io/interfaces.h>

#include "ebro/error.h"

namespace ebro::cli {

/// The status of a process that SIGPIPE has ended.
inline constexpr int kClosedPipe = 141;

/// Where a result goes. A terminal gets control characters as escapes. A file gets its name only
/// at `Finish`, so that a part of a result never passes for all of it, or replaces an earlier one.
/// If the reader of a pipe goes away, the process ends without a word.
class Sink final : public arrow::io::OutputStream {
 public:
  /// An empty path is standard output.
  static Result<std::shared_ptr<Sink>> Open(const std::string& path);
  ~Sink() override;

  bool is_terminal() const { return is_terminal_; }

  using OutputStream::Write;
  Status Write(const void* data, int64_t size) override;
  Result<int64_t> Tell() const override { return position_; }
  Status Close() override { return file_->Close(); }
  bool closed() const override { return file_->closed(); }

  Status Finish();

 private:
  std::shared_ptr<arrow::io::OutputStream> file_;
  std::string path_;
  std::string draft_;  // Empty unless it is a regular file.
  bool is_terminal_ = false;
  int64_t position_ = 0;  // A pipe cannot tell it.
};

}  // namespace ebro::cli
