#include "boundary.h"

#include <arrow/scalar.h>

namespace ebro::capi {
namespace {

/// For when not even an error can be made.
ebro_error& NoMemory() {
  static ebro_error error{ErrorCode::kOutOfMemory, "out of memory"};
  return error;
}

template <typename List>
auto ItemsOf(const List& list) {
  return std::span(list.count > 0 ? Needed(list.items, "a list that has a count") : nullptr,
                   list.count);
}

}  // namespace

void Refuse(std::string_view message) {
  throw Failure(MakeError(ErrorCode::kInvalidArgument, message));
}

ebro_error* CurrentError() noexcept try {
  try {
    throw;
  } catch (const Failure& failure) {
    return new ebro_error{CodeOf(failure.status), failure.status.message()};
  } catch (const std::bad_alloc&) {
    return &NoMemory();
  } catch (const std::exception& exception) {
    return new ebro_error{ErrorCode::kInternal, exception.what()};
  } catch (...) {
    return new ebro_error{ErrorCode::kInternal, "an exception of no known type"};
  }
} catch (...) {
  return &NoMemory();
}

size_t CheckSize(const void* tagged, size_t known) {
  constexpr size_t kLargest = 4096;
  const size_t size = *static_cast<const size_t*>(tagged);
  if (size < sizeof size || size > kLargest) Refuse("a struct's size must be set to its sizeof");
  const auto rest =
      std::span(static_cast<const char*>(tagged), size).subspan(std::min(size, known));
  if (std::ranges::count(rest, 0) < std::ssize(rest))
    Refuse("an option is set that Ebro " EBRO_VERSION " does not know");
  return std::min(size, known);
}

std::optional<std::string> TextIfAny(const char* text) {
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

std::vector<std::string> ToList(const ebro_texts& texts) {
  std::vector<std::string> list;
  for (const char* text : ItemsOf(texts)) list.emplace_back(Needed(text, "a text in a list"));
  return list;
}

std::optional<std::vector<std::string>> ListIfAny(const ebro_texts& texts) {
  return texts.count > 0 ? std::optional(ToList(texts)) : std::nullopt;
}

std::span<const ebro_pair> ToSpan(const ebro_pairs& pairs) {
  for (const ebro_pair& pair : ItemsOf(pairs)) Needed(pair.key, "a key");
  return ItemsOf(pairs);
}

Properties ToMap(const ebro_pairs& pairs) {
  Properties map;
  for (const auto& [key, value] : ToSpan(pairs)) map[key] = Needed(value, key);
  return map;
}

Parameters ToParameters(const ebro_pairs& pairs) {
  Parameters parameters;
  for (const auto& [key, value] : ToSpan(pairs))
    parameters[key] = value != nullptr ? arrow::MakeScalar(std::string(value))
                                       : arrow::MakeNullScalar(arrow::null());
  return parameters;
}

std::optional<Filter> FilterIfAny(const char* sql, const ebro_pairs& parameters) {
  if (sql == nullptr) return std::nullopt;
  return Sql{sql, ToParameters(parameters)};
}

StopToken ToStopToken(const ebro_cancel* cancel) {
  return cancel != nullptr ? StopToken(cancel->source.get_token()) : StopToken();
}

Connection ToConnection(const ebro_connection* connection) {
  return connection != nullptr ? connection->connection : Connection();
}

CommitOptions ToCommitOptions(const ebro_commit_options& commit) {
  CommitOptions options{.dry_run = commit.dry_run != 0,
                        .commit_metadata = ToMap(commit.metadata),
                        .if_version = IfAny(commit.if_version)};
  if (commit.app_id != nullptr) options.app_transaction = {commit.app_id, commit.app_version};
  return options;
}

Reader Import(ArrowArrayStream* rows) {
  return Unwrap(arrow::ImportRecordBatchReader(Needed(rows, "the stream")));
}

void Yield(const std::string& text, char** out) {
  if (out == nullptr) return;
  auto copy = std::make_unique<char[]>(text.size() + 1);
  std::ranges::copy(text, copy.get());
  *out = copy.release();
}

}  // namespace ebro::capi

const char* ebro_version() { return EBRO_VERSION; }

ebro_code ebro_error_code(const ebro_error* error) {
  static_assert(static_cast<int>(ebro::ErrorCode::kRestoredElsewhere) + 1 ==
                EBRO_RESTORED_ELSEWHERE);
  return error != nullptr ? static_cast<ebro_code>(static_cast<int>(error->code) + 1) : EBRO_OK;
}

const char* ebro_error_name(const ebro_error* error) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  return error != nullptr ? ebro::NameOf(error->code).data() : "ok";
}

const char* ebro_error_message(const ebro_error* error) {
  return error != nullptr ? error->message.c_str() : "";
}

void ebro_error_free(ebro_error* error) {
  if (error != &ebro::capi::NoMemory()) delete error;
}

void ebro_text_free(char* text) { delete[] text; }
