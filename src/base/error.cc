#include "base/error.h"

#include <array>
#include <memory>
#include <string>

#include "ebro/text.h"

namespace ebro {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({
    "invalid_argument",
    "table_not_found",
    "table_exists",
    "table_replaced",
    "version_not_found",
    "unsupported_feature",
    "corrupt_table",
    "invalid_expression",
    "schema_mismatch",
    "constraint_violation",
    "conflict",
    "outcome_unknown",
    "file_not_found",
    "file_exists",
    "io",
    "cancelled",
    "out_of_memory",
    "internal",
    "bucket_not_found",
    "access_denied",
    "unreachable",
    "data_changed",
    "data_vacuumed",
    "schema_changed",
    "restored_elsewhere",
});
static_assert(kNames.size() == static_cast<size_t>(ErrorCode::kRestoredElsewhere) + 1);

class CodeDetail final : public arrow::StatusDetail {
 public:
  static constexpr std::string_view kTypeId = "ebro::ErrorCode";

  explicit CodeDetail(ErrorCode code) : code_(code) {}

  ErrorCode code() const { return code_; }
  const char* type_id() const override { return kTypeId.begin(); }
  std::string ToString() const override { return std::string(NameOf(code_)); }

 private:
  ErrorCode code_;
};

arrow::StatusCode ArrowCodeOf(ErrorCode code) {
  switch (code) {
    case ErrorCode::kCancelled:
      return arrow::StatusCode::Cancelled;
    case ErrorCode::kOutOfMemory:
      return arrow::StatusCode::OutOfMemory;
    case ErrorCode::kFileNotFound:
    case ErrorCode::kIo:
    case ErrorCode::kBucketNotFound:
    case ErrorCode::kAccessDenied:
    case ErrorCode::kUnreachable:
      return arrow::StatusCode::IOError;
    default:
      return arrow::StatusCode::Invalid;
  }
}

}  // namespace

Status MakeError(ErrorCode code, std::string_view message) {
  return {ArrowCodeOf(code), Printable(message), std::make_shared<CodeDetail>(code)};
}

ErrorCode CodeOf(const Status& status) {
  if (const auto& detail = status.detail(); detail && detail->type_id() == CodeDetail::kTypeId) {
    return static_cast<const CodeDetail&>(*detail).code();
  }
  if (status.IsCancelled()) return ErrorCode::kCancelled;
  if (status.IsOutOfMemory()) return ErrorCode::kOutOfMemory;
  if (status.IsIOError()) return ErrorCode::kIo;
  return ErrorCode::kInvalidArgument;
}

std::string_view NameOf(ErrorCode code) { return kNames[static_cast<size_t>(code)]; }

Status Annotate(const Status& status, std::string_view where) {
  if (status.ok()) return status;
  if (status.IsCapacityError()) return status.WithMessage(Printable(where), ": ", status.message());
  return Error(CodeOf(status), "{}: {}", where, status.message());
}

}  // namespace ebro
