#pragma once

#include <cstdint>
#include <string_view>

#include <arrow/result.h>
#include <arrow/status.h>

#include "ebro/export.h"

namespace EBRO_EXPORT ebro {

using arrow::Result;
using arrow::Status;

/// Why a call failed. Codes and their names are stable; messages are for people and may change.
enum class ErrorCode : uint8_t {
  kInvalidArgument,
  kTableNotFound,
  kTableExists,
  kTableReplaced,  ///< Another table now lives at the handle's path.
  kVersionNotFound,
  kUnsupportedFeature,
  kCorruptTable,
  kInvalidExpression,
  kSchemaMismatch,
  kConstraintViolation,
  kConflict,
  kOutcomeUnknown,  ///< A commit may or may not have landed. Its files are kept.
  kFileNotFound,
  kFileExists,
  kIo,
  kCancelled,
  kOutOfMemory,
  kInternal,
  kBucketNotFound,  ///< Or the container, in Azure.
  kAccessDenied,
  kUnreachable,        ///< The store's endpoint does not answer.
  kDataChanged,        ///< A stream of new rows has met a delete or an update.
  kDataVacuumed,       ///< What a stream has yet to read is gone.
  kSchemaChanged,      ///< A stream has met a change that its earlier rows do not fit.
  kRestoredElsewhere,  ///< Another engine has restored a job's target, but not its place.
};

/// The message may quote a table's text, so its control characters are escaped.
Status MakeError(ErrorCode code, std::string_view message);

/// The code of a failed status. Errors that come straight from Arrow get the nearest one.
ErrorCode CodeOf(const Status& status);

/// The code in snake case, such as "table_not_found".
std::string_view NameOf(ErrorCode code);

}  // namespace EBRO_EXPORT ebro
