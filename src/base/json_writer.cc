#include "base/json_writer.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <arrow/array.h>
#include <fmt/format.h>

#include "base/arrays.h"
#include "base/value_text.h"
#include "base/variant.h"

namespace ebro {

using arrow::Type;

JsonWriter& JsonWriter::Raw(std::string_view json) {
  if (!text_.empty() && !std::string_view("{[:\n").contains(text_.back())) {
    text_ += ',';
  }
  text_ += json;
  return *this;
}

JsonWriter& JsonWriter::Value(std::string_view text) {
  Raw("\"");
  const size_t start = text_.size();
  const auto is_control = [](char it) { return static_cast<uint8_t>(it) < 0x20; };
  uint8_t least = UINT8_MAX;
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
#pragma omp simd reduction(min : least)
  for (size_t i = 0; i < text.size(); ++i) least = std::min(least, bytes[i]);
  const bool has_control = is_control(static_cast<char>(least));
  text_.resize(start + ((has_control ? 6 : 2) * text.size()));
  char* end = &text_[start];
  for (const char character : text) {
    if (has_control && is_control(character)) {
      end = fmt::format_to(end, "\\u{:04x}", static_cast<int>(character));
      continue;
    }
    // Statistics are JSON within JSON, so a branch on quotes would often be mispredicted.
    *end = '\\';
    end += static_cast<int>(character == '"' || character == '\\');
    *end++ = character;
  }
  text_.resize(end - text_.data());
  return Append('"');
}

JsonWriter& JsonWriter::Value(const arrow::Array& values, int64_t row) {
  if (values.IsNull(row)) return Raw("null");
  switch (values.type_id()) {
    case Type::STRUCT: {
      const auto& structs = As<arrow::StructArray>(values);
      if (IsVariant(*values.type())) {
        // One that is not valid is shown as the bytes that it is.
        if (const auto json = VariantToJson(structs, row); json.ok()) return Raw(*json);
      }
      BeginObject();
      for (int i = 0; i < structs.num_fields(); ++i) {
        Key(structs.type()->field(i)->name()).Value(*structs.field(i), row);
      }
      return EndObject();
    }
    case Type::MAP: {
      const auto& maps = As<arrow::MapArray>(values);
      BeginObject();
      for (int64_t i = maps.value_offset(row); i < maps.value_offset(row + 1); ++i) {
        Key(PlainText(*maps.keys(), i)).Value(*maps.items(), i);
      }
      return EndObject();
    }
    case Type::LIST: {
      const auto& lists = As<arrow::ListArray>(values);
      BeginArray();
      for (int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
        Value(*lists.values(), i);
      }
      return EndArray();
    }
    default: {
      const std::string text = PlainText(values, row);
      const bool is_number = arrow::is_numeric(values.type_id()) || is_decimal(values.type_id());
      const bool bare =
          values.type_id() == Type::BOOL || (is_number && absl::ascii_isdigit(text.back()));
      return bare ? Raw(text) : Value(text);
    }
  }
}

std::string PlainText(const arrow::Array& values, int64_t row) {
  if (arrow::is_nested(values.type_id())) return JsonWriter().Value(values, row).Finish();
  if (values.type_id() == Type::BINARY) {
    return absl::Base64Escape(As<arrow::BinaryArray>(values).GetView(row));
  }
  std::string text = FormatValue(values, row);
  if (values.type_id() == Type::TIMESTAMP) {
    std::ranges::replace(text, ' ', 'T');
    const bool zoned = !As<arrow::TimestampType>(*values.type()).timezone().empty();
    if (zoned && !text.ends_with('Z')) text += 'Z';
  }
  return text;
}

}  // namespace ebro
