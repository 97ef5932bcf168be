#include <absl/strings/ascii.h>
#include <arrow/array.h>
#include <arrow/builder.h>
#include <simdjson.h>

#include "base/json.h"
#include "base/json_room.h"
#include "ingest/text_syntax.h"
#include "protocol/schema.h"

// simdjson, because Arrow's JSON reader passes numbers through a double and is several times
// slower.
namespace ebro {
namespace {

namespace ondemand = simdjson::ondemand;
using arrow::Type;
using ondemand::json_type;

constexpr size_t kMostKeys = 10'000;

std::string_view KeyOf(ondemand::field& field) {
  const std::string_view key = field.escaped_key();
  return key.contains('\\') ? field.unescaped_key().value() : key;
}

/// The text of a number, true, false or null.
std::string_view TokenOf(ondemand::value& value) {
  return absl::StripTrailingAsciiWhitespace(value.raw_json_token());
}

Status SurveyValue(ondemand::value value, Survey& survey, int depth) {
  if (depth > kMostSchemaDepth)
    return Error(ErrorCode::kSchemaMismatch, "values nest more than {} deep", kMostSchemaDepth);
  const json_type type = value.type();
  if (type == json_type::object) {
    survey.has_objects = true;
    for (ondemand::field field : value.get_object()) {
      Survey& member = survey.Child(KeyOf(field));
      ARROW_RETURN_NOT_OK(SurveyValue(field.value(), member, depth + 1));
      if (survey.children.size() > kMostKeys)
        return Error(ErrorCode::kSchemaMismatch, "objects have more than {} different keys",
                     kMostKeys);
    }
  } else if (type == json_type::array) {
    survey.has_arrays = true;
    for (auto element : value.get_array())
      ARROW_RETURN_NOT_OK(SurveyValue(element.value(), survey.Child(""), depth + 1));
  } else if (type == json_type::string) {
    survey.Add(value.get_string().value(), Survey::Origin::kJsonString);
  } else if (TokenOf(value) != "null") {
    survey.Add(TokenOf(value), Survey::Origin::kJsonToken);
  }
  return Status::OK();
}

/// Appends JSON values to the builder of one column or of a part of one.
class ValueReader {
 public:
  ValueReader(const ColumnFormat& format, arrow::ArrayBuilder& builder)
      : format_(format),
        builder_(builder),
        kind_(format.field->type()->id()),
        cells_(format, builder) {
    for (int i = 0; i < std::ssize(format.children); ++i) {
      arrow::ArrayBuilder* child = kind_ == Type::STRUCT ? builder.child(i) : nullptr;
      if (kind_ == Type::LIST) child = static_cast<arrow::ListBuilder&>(builder).value_builder();
      if (kind_ == Type::MAP)
        child = i == 0 ? static_cast<arrow::MapBuilder&>(builder).key_builder()
                       : static_cast<arrow::MapBuilder&>(builder).item_builder();
      children_.emplace_back(format.children[i], *child);
    }
  }

  /// After a failure, `path` is the keys that lead to the value.
  Status Append(ondemand::value& value, std::string& path) {
    const json_type type = value.type();
    if ((type == json_type::number || type == json_type::boolean) && kind_ != Type::STRING)
      return AppendText(TokenOf(value));
    if (type == json_type::string && !format_.keeps_json) {
      const std::string_view text = value.get_string();
      // Inference keeps "12" a string.
      return format_.inferred && kind_ != Type::STRING && !is_temporal(kind_) ? cells_.Refusal(text)
                                                                              : AppendText(text);
    }
    return AppendOther(value, type, path);
  }

 private:
  // Kept apart, so that the common cases above are small enough to be inlined.
  [[gnu::noinline]] Status AppendOther(ondemand::value value, json_type type, std::string& path) {
    if (type == json_type::object && kind_ == Type::STRUCT) return AppendObject(value, path);
    if (type == json_type::null && TokenOf(value) == "null") return builder_.AppendNull();
    if (type == json_type::object && kind_ == Type::MAP) return AppendMap(value.get_object(), path);
    if (type == json_type::array && kind_ == Type::LIST) {
      ARROW_RETURN_NOT_OK(static_cast<arrow::ListBuilder&>(builder_).Append());
      for (ondemand::value element : value.get_array())
        ARROW_RETURN_NOT_OK(children_[0].Append(element, path));
      return Status::OK();
    }
    if (kind_ != Type::STRING)
      return AppendText(type == json_type::object || type == json_type::array
                            ? value.raw_json().value()
                            : TokenOf(value));
    ARROW_ASSIGN_OR_RAISE(const Json json, Json::Parse(value.raw_json().value()));
    return AppendText(json.Serialize());
  }

  [[gnu::flatten]] Status AppendObject(ondemand::value& object, std::string& path) {
    const int64_t row = builder_.length();
    ARROW_RETURN_NOT_OK(static_cast<arrow::StructBuilder&>(builder_).Append());
    size_t expected = 0;  // Keys nearly always come in the same order.
    size_t found = 0;
    for (auto member : object.get_object()) {
      if (member.error() != simdjson::SUCCESS) throw simdjson::simdjson_error(member.error());
      ondemand::field& field = member.value_unsafe();  // A copy would stall on every field.
      const std::string_view key = KeyOf(field);
      if (expected >= children_.size() || children_[expected].format_.name != key)
        expected = Find(key);
      const bool fits = expected < children_.size() && children_[expected].builder_.length() == row;
      const Status status =
          fits ? children_[expected].Append(field.value(), path)
               : Error(ErrorCode::kSchemaMismatch, "the key is not expected, or is there twice");
      if (!status.ok()) {
        path.insert(0, std::string(key) + (path.empty() ? "" : "."));
        return status;
      }
      ++expected;
      ++found;
    }
    for (ValueReader& child :
         found < children_.size() ? std::span(children_) : std::span<ValueReader>()) {
      if (child.builder_.length() == row) ARROW_RETURN_NOT_OK(child.builder_.AppendNull());
    }
    return Status::OK();
  }

  size_t Find(std::string_view key) const {
    return std::ranges::find(format_.children, key, &ColumnFormat::name) - format_.children.begin();
  }

  Status AppendText(std::string_view text) {
    if (builder_.length() == builder_.capacity()) ARROW_RETURN_NOT_OK(builder_.Reserve(1024));
    return cells_.Append(text) ? Status::OK() : cells_.Refusal(text);
  }

  Status AppendMap(ondemand::object object, std::string& path) {
    ARROW_RETURN_NOT_OK(static_cast<arrow::MapBuilder&>(builder_).Append());
    for (ondemand::field field : object) {
      ARROW_RETURN_NOT_OK(children_[0].AppendText(KeyOf(field)));
      ARROW_RETURN_NOT_OK(children_[1].Append(field.value(), path));
    }
    return Status::OK();
  }

  const ColumnFormat& format_;
  arrow::ArrayBuilder& builder_;
  Type::type kind_;
  CellReader cells_;
  std::vector<ValueReader> children_;
};

/// Calls `visit(value, path)` for each record, which is an object.
template <typename Visit>
Status ForEachRecord(const TextBlock& block, Visit visit) {
  const std::string_view text = block.text();
  if (absl::StripAsciiWhitespace(text).empty()) return Status::OK();
  size_t offset = 0;
  std::string path;
  const Status status = CatchAs(ErrorCode::kSchemaMismatch, [&]() -> Status {
    thread_local ondemand::parser parser;
    MakeRoom(parser, text.size() + 1);
    ondemand::document_stream records =
        parser.iterate_many(text.data(), text.size(), text.size() + 1);
    for (auto record = records.begin(); record != records.end(); ++record) {
      offset = record.current_index();
      ondemand::document_reference document = *record;
      if (document.type() != json_type::object)
        return Error(ErrorCode::kSchemaMismatch, "a record is not a JSON object");
      ARROW_RETURN_NOT_OK(visit(document.get_value(), path));
    }
    offset = text.size() - records.truncated_bytes();
    return absl::StripAsciiWhitespace(text.substr(offset)).empty()
               ? Status::OK()
               : Error(ErrorCode::kSchemaMismatch, "a record is not valid JSON");
  });
  return status.ok() ? status : block.At(offset, path, status);
}

class JsonSyntax final : public TextSyntax {
 public:
  explicit JsonSyntax(std::string_view head) {
    head = absl::StripLeadingAsciiWhitespace(head);
    in_array_ = head.starts_with('[');
    const std::string_view line = absl::StripAsciiWhitespace(head.substr(0, head.find('\n')));
    one_to_a_line_ = !in_array_ && line.ends_with('}');
  }

  Result<size_t> Cut(std::span<char> text, bool is_last) const override {
    if (one_to_a_line_)
      return is_last ? text.size() : std::string_view(text.data(), text.size()).rfind('\n') + 1;
    // The brackets and commas around records are blanked out, which leaves a stream of objects.
    size_t end = 0;
    size_t last_mark = text.size();
    int64_t depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size(); ++i) {
      const char character = text[i];
      if (in_string) {
        i += character == '\\' ? 1 : 0;
        in_string = character != '"';
      } else if (character == '"') {
        in_string = true;
      } else if (depth == 0 && in_array_ &&
                 (character == '[' || character == ',' || character == ']')) {
        if (character == ']' && !is_last) break;
        last_mark = character == ']' ? i : text.size();
        text[i] = ' ';
      } else if (character == '{' || character == '[') {
        ++depth;
      } else if ((character == '}' || character == ']') && --depth == 0) {
        end = i + 1;
      }
    }
    if (is_last && in_array_ && last_mark == text.size())
      return Error(ErrorCode::kSchemaMismatch, "the JSON array is never closed");
    return is_last ? text.size() : end;
  }

  Status SurveyRows(const TextBlock& block, Survey& columns) const override {
    return ForEachRecord(block, [&](ondemand::value record, std::string&) {
      return SurveyValue(record, columns, 0);
    });
  }

  Result<arrow::ArrayVector> Convert(const TextBlock& block,
                                     const std::vector<ColumnFormat>& formats) const override {
    ColumnFormat record{.children = formats};
    std::erase_if(record.children, [](const ColumnFormat& column) { return !column.field; });
    record.field = arrow::field("", arrow::struct_(SchemaOf(formats)->fields()));
    ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(record.field->type()));
    ValueReader reader(record, *builder);
    ARROW_RETURN_NOT_OK(ForEachRecord(block, [&](ondemand::value value, std::string& path) {
      return reader.Append(value, path);
    }));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr rows, builder->Finish());
    return As<arrow::StructArray>(*rows).fields();
  }

 private:
  bool in_array_;
  bool one_to_a_line_;
};

}  // namespace

std::unique_ptr<TextSyntax> MakeJsonSyntax(std::string_view head) {
  return std::make_unique<JsonSyntax>(head);
}

Status AppendJsonText(std::string_view text, const ColumnFormat& format,
                      arrow::ArrayBuilder& builder) {
  return CatchAs(ErrorCode::kSchemaMismatch, [&] {
    thread_local ondemand::parser parser;
    const simdjson::padded_string padded(text);
    if (padded.data() == nullptr) throw std::bad_alloc();
    MakeRoom(parser, padded.size());
    ondemand::document document = parser.iterate(padded);
    ondemand::value value = document.get_value();
    std::string path;
    return ValueReader(format, builder).Append(value, path);
  });
}

}  // namespace ebro
