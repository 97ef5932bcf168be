#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <stop_token>

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include "ebro/table.h"

#pragma GCC visibility push(default)
#include "ebro/ebro.h"
#pragma GCC visibility pop

// NOLINTBEGIN(readability-identifier-naming): the names are C's.
struct ebro_error {
  ebro::ErrorCode code;
  std::string message;
};

struct ebro_cancel {
  std::stop_source source;
};

struct ebro_connection {
  ebro::Connection connection;
};

struct ebro_table {
  ebro::DeltaTable table;
};
// NOLINTEND(readability-identifier-naming)

// What crossing between C and C++ takes. In here a failure is thrown, and `Guard` stops it.
namespace ebro::capi {

using Reader = std::shared_ptr<arrow::RecordBatchReader>;

struct Failure : std::exception {
  explicit Failure(Status failed) : status(std::move(failed)) {}

  Status status;
};

[[noreturn]] void Refuse(std::string_view message);

inline void Check(const Status& status) {
  if (!status.ok()) throw Failure(status);
}

template <typename T>
T Unwrap(Result<T> result) {
  Check(result.status());
  return std::move(*result);
}

/// Of the exception that is being handled.
ebro_error* CurrentError() noexcept;

template <typename Work>
ebro_error* Guard(Work work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return CurrentError();
  }
}

template <typename T>
T* Needed(T* pointer, const char* name) {
  if (pointer == nullptr) Refuse(std::string(name) + " is NULL");
  return pointer;
}

/// Fails unless a struct has its size set, and nothing set beyond the `known` bytes.
size_t CheckSize(const void* tagged, size_t known);

/// The caller's struct, which may be of an earlier or a later version.
template <typename Options>
Options Read(const Options* given) {
  Options options{};
  if (given != nullptr) std::memcpy(&options, given, CheckSize(given, sizeof options));
  return options;
}

template <typename T>
std::optional<T> IfAny(const T* value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

std::optional<std::string> TextIfAny(const char* text);
std::vector<std::string> ToList(const ebro_texts& texts);
std::optional<std::vector<std::string>> ListIfAny(const ebro_texts& texts);
std::span<const ebro_pair> ToSpan(const ebro_pairs& pairs);
Properties ToMap(const ebro_pairs& pairs);
Parameters ToParameters(const ebro_pairs& pairs);
std::optional<Filter> FilterIfAny(const char* sql, const ebro_pairs& parameters);
StopToken ToStopToken(const ebro_cancel* cancel);
Connection ToConnection(const ebro_connection* connection);
CommitOptions ToCommitOptions(const ebro_commit_options& commit);

inline const DeltaTable& TableOf(const ebro_table* table) {
  return Needed(table, "the table")->table;
}

Reader Import(ArrowArrayStream* rows);

/// A copy for `ebro_text_free`, unless `out` is null.
void Yield(const std::string& text, char** out);

}  // namespace ebro::capi
