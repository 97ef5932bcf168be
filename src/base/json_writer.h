#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

namespace ebro {

/// Builds compact JSON text, and places the commas.
class JsonWriter {
 public:
  JsonWriter& BeginObject() { return Raw("{"); }
  JsonWriter& EndObject() { return Append('}'); }
  JsonWriter& BeginArray() { return Raw("["); }
  JsonWriter& EndArray() { return Append(']'); }
  JsonWriter& EndLine() { return Append('\n'); }
  JsonWriter& Key(std::string_view key) { return Value(key).Append(':'); }

  /// A value that is JSON already.
  JsonWriter& Raw(std::string_view json);

  JsonWriter& Value(std::string_view text);

  template <std::integral Number>
  JsonWriter& Value(Number number) {
    if constexpr (std::same_as<Number, bool>) {
      return Raw(number ? "true" : "false");
    } else {
      return Raw(std::to_string(number));
    }
  }

  template <typename T>
  JsonWriter& Value(const std::optional<T>& value) {
    return value ? Value(*value) : Raw("null");
  }

  template <typename T>
  JsonWriter& Value(const std::vector<T>& values) {
    BeginArray();
    for (const T& value : values) Value(value);
    return EndArray();
  }

  template <typename T>
  JsonWriter& Value(const std::map<std::string, T>& entries) {
    BeginObject();
    for (const auto& [key, value] : entries) Key(key).Value(value);
    return EndObject();
  }

  /// One row of an array. Numbers are exact; NaN and the infinities become strings.
  JsonWriter& Value(const arrow::Array& values, int64_t row);

  template <typename T>
  JsonWriter& Field(std::string_view key, const T& value) {
    return Key(key).Value(value);
  }

  template <typename T>
  JsonWriter& FieldIfSet(std::string_view key, const std::optional<T>& value) {
    return value ? Field(key, *value) : *this;
  }

  size_t size() const { return text_.size(); }
  std::string Finish() { return std::move(text_); }

 private:
  JsonWriter& Append(char character) {
    text_ += character;
    return *this;
  }

  std::string text_;
};

/// One value as JSON.
template <typename T>
std::string JsonText(const T& value) {
  return JsonWriter().Value(value).Finish();
}

/// A non-null value as exact text: as in JSON, but without quotes around a flat value.
std::string PlainText(const arrow::Array& values, int64_t row);

}  // namespace ebro
