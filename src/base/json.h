#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace ebro {

/// A small JSON document in memory, for everything but the file actions. Accessors never fail:
/// a value that is absent or of another kind reads as unset or empty.
class Json {
 public:
  /// Fails for text that is not JSON, nests more than 400 deep or has over four million values.
  static Result<Json> Parse(std::string_view text);

  bool is_null() const { return kind_ == Kind::kNull; }
  bool is_object() const { return kind_ == Kind::kObject; }
  bool is_array() const { return kind_ == Kind::kArray; }

  std::optional<std::string> string() const;
  std::optional<int64_t> integer() const;
  std::optional<bool> boolean() const;

  /// The elements of an array, or the values of an object.
  const std::vector<Json>& children() const { return children_; }
  /// The name of this value in its object.
  const std::string& key() const { return key_; }
  const Json& operator[](std::string_view key) const;

  std::vector<std::string> strings() const;
  /// The non-null entries of an object, each as `text()`.
  std::map<std::string, std::string> entries() const;

  /// A string's content, or any other value's JSON.
  std::string text() const { return kind_ == Kind::kString ? text_ : Serialize(); }
  std::string Serialize() const;

 private:
  friend struct JsonParser;
  enum class Kind : uint8_t { kNull, kToken, kString, kArray, kObject };

  Kind kind_ = Kind::kNull;
  std::string key_;
  std::string text_;  // A number keeps its digits, so nothing passes through a double.
  std::vector<Json> children_;
};

}  // namespace ebro
