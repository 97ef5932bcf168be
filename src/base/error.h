#pragma once

#include <exception>
#include <new>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <utility>

#include <fmt/format.h>

#include "ebro/error.h"

namespace ebro {

template <typename... Args>
Status Error(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  return MakeError(code, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
Status BadArgument(fmt::format_string<Args...> format, Args&&... args) {
  return Error(ErrorCode::kInvalidArgument, format, std::forward<Args>(args)...);
}

/// Prefixes a failure's message with where it happened, and keeps its code.
Status Annotate(const Status& status, std::string_view where);

template <typename T>
Result<T> Annotate(Result<T> result, std::string_view where) {
  if (result.ok()) return result;
  return Annotate(result.status(), where);
}

inline bool Is(const Status& status, ErrorCode code) {
  return !status.ok() && CodeOf(status) == code;
}

inline bool IsDamagedOrMissing(const Status& status) {
  return Is(status, ErrorCode::kCorruptTable) || Is(status, ErrorCode::kFileNotFound);
}

/// Carries a failure out of a function that cannot return one.
struct StatusException : std::runtime_error {
  StatusException(ErrorCode code, std::string_view message)
      : StatusException(MakeError(code, message)) {}
  explicit StatusException(Status failure)
      : std::runtime_error(failure.message()), status(std::move(failure)) {}

  Status status;
};

/// Runs `body` and turns what a library throws into a failure with `code`.
template <typename Body>
std::invoke_result_t<Body> CatchAs(ErrorCode code, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const std::bad_alloc&) {
    return MakeError(ErrorCode::kOutOfMemory, "out of memory");
  } catch (const StatusException& exception) {
    return exception.status;
  } catch (const std::exception& exception) {
    return MakeError(code, exception.what());
  }
}

}  // namespace ebro
