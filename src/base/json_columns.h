#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/arrays.h"

namespace ebro {

/// Turns JSON objects into the rows of a struct array, in one pass and without a document tree.
/// Members that the type lacks are skipped. Fields that the JSON lacks, or holds a value of
/// another type for, are null. Not thread-safe.
class JsonColumns {
 public:
  /// `type` is a struct of flat values, structs, lists, and maps with string keys.
  static Result<JsonColumns> Make(const TypePtr& type);
  JsonColumns(JsonColumns&&) noexcept;
  ~JsonColumns();

  /// How many bytes after the text `AppendMember` may look at.
  static constexpr size_t kPadding = 64;

  /// Appends one object. Text that is not JSON gives a row of which some or all is null.
  Status AppendLeniently(std::string_view object);

  /// For `{"name": {...}}`, appends the inner object. Text that is not JSON is an error.
  Status AppendMember(std::string_view padded_object, std::string_view name);

  Result<std::shared_ptr<arrow::StructArray>> Finish();

 private:
  struct State;
  explicit JsonColumns(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// Leniently parses each string of an array as one row of `type`.
Result<ArrayPtr> ParseJsonObjects(const arrow::Array& texts, const TypePtr& type);

}  // namespace ebro
