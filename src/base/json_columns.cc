#include "base/json_columns.h"

#include <string>
#include <vector>

#include <absl/strings/ascii.h>
#include <arrow/api.h>
#include <simdjson.h>

#include "base/json_room.h"
#include "base/value_text.h"

namespace ebro {
namespace {

namespace ondemand = simdjson::ondemand;
using arrow::Type;

static_assert(JsonColumns::kPadding >= simdjson::SIMDJSON_PADDING);

/// A builder with what the hot loop needs to know about it. `Append` stops at the first fault in
/// the JSON, notes it in `fault`, and leaves the builders consistent.
class Column {
 public:
  Column(std::string name, arrow::ArrayBuilder* builder)
      : name_(std::move(name)), builder_(builder), kind_(builder->type()->id()) {
    const TypePtr type = builder->type();
    if (kind_ == Type::MAP) {
      children_.emplace_back("", static_cast<arrow::MapBuilder*>(builder)->item_builder());
    } else if (kind_ == Type::LIST) {
      children_.emplace_back("", static_cast<arrow::ListBuilder*>(builder)->value_builder());
    } else {
      for (int i = 0; i < type->num_fields(); ++i) {
        children_.emplace_back(type->field(i)->name(), builder->child(i));
      }
    }
  }

  Status Append(ondemand::value value, simdjson::error_code& fault) {
    ondemand::json_type found{};
    if (Failed(value.type().get(found), fault)) return Status::OK();
    if (found == ondemand::json_type::object) {
      if (kind_ == Type::STRUCT) return AppendStruct(value.get_object().value_unsafe(), fault);
      if (kind_ == Type::MAP) return AppendMap(value.get_object().value_unsafe(), fault);
    } else if (found == ondemand::json_type::array) {
      if (kind_ == Type::LIST) return AppendList(value.get_array().value_unsafe(), fault);
    } else if (found == ondemand::json_type::string) {
      std::string_view text;
      if (!Failed(value.get_string().get(text), fault)) return AppendText(text);
    } else if (found != ondemand::json_type::null) {
      return AppendText(absl::StripTrailingAsciiWhitespace(value.raw_json_token()));
    }
    return Status::OK();
  }

  /// `Append` adds no row for a null. Runs of them are added here, which is much quicker.
  Status PadTo(int64_t length) {
    const int64_t missing = length - builder_->length();
    if (missing == 0) return Status::OK();
    if (kind_ != Type::STRUCT) return builder_->AppendNulls(missing);
    const std::vector<uint8_t> invalid(missing, 0);
    return static_cast<arrow::StructBuilder*>(builder_)->AppendValues(missing, invalid.data());
  }

  Status Complete(int64_t length) {
    ARROW_RETURN_NOT_OK(PadTo(length));
    for (Column& child : children_) {
      ARROW_RETURN_NOT_OK(child.Complete(kind_ == Type::STRUCT ? length : child.length()));
    }
    return Status::OK();
  }

 private:
  static bool Failed(simdjson::error_code error, simdjson::error_code& fault) {
    if (fault == simdjson::SUCCESS) fault = error;
    return fault != simdjson::SUCCESS;
  }

  int64_t length() const { return builder_->length(); }

  Status AppendText(std::string_view text) {
    if (kind_ == Type::STRING) return static_cast<arrow::StringBuilder*>(builder_)->Append(text);
    return AppendParsed(*builder_, text).status();
  }

  /// Appends exactly one row, as lists and maps need.
  Status AppendElement(ondemand::value value, simdjson::error_code& fault) {
    const int64_t after = length() + 1;
    ARROW_RETURN_NOT_OK(Append(value, fault));
    return PadTo(after);
  }

  static bool KeyOf(ondemand::field& field, std::string_view& key, simdjson::error_code& fault) {
    key = field.escaped_key();
    return !key.contains('\\') || !Failed(field.unescaped_key().get(key), fault);
  }

  Status AppendStruct(ondemand::object object, simdjson::error_code& fault) {
    const int64_t row = length();
    ARROW_RETURN_NOT_OK(static_cast<arrow::StructBuilder*>(builder_)->Append());
    for (auto member : object) {
      ondemand::field field;
      std::string_view key;
      if (Failed(std::move(member).get(field), fault) || !KeyOf(field, key, fault)) break;
      const auto child = std::ranges::find(children_, key, &Column::name_);
      if (child == children_.end() || child->length() > row) continue;
      ARROW_RETURN_NOT_OK(child->PadTo(row));
      ARROW_RETURN_NOT_OK(child->Append(field.value(), fault));
      if (fault != simdjson::SUCCESS) break;
    }
    return Status::OK();
  }

  Status AppendMap(ondemand::object object, simdjson::error_code& fault) {
    auto& maps = *static_cast<arrow::MapBuilder*>(builder_);
    ARROW_RETURN_NOT_OK(maps.Append());
    for (auto member : object) {
      ondemand::field field;
      std::string_view key;
      if (Failed(std::move(member).get(field), fault) || !KeyOf(field, key, fault)) break;
      ARROW_RETURN_NOT_OK(static_cast<arrow::StringBuilder*>(maps.key_builder())->Append(key));
      ARROW_RETURN_NOT_OK(children_[0].AppendElement(field.value(), fault));
      if (fault != simdjson::SUCCESS) break;
    }
    return Status::OK();
  }

  Status AppendList(ondemand::array array, simdjson::error_code& fault) {
    ARROW_RETURN_NOT_OK(static_cast<arrow::ListBuilder*>(builder_)->Append());
    for (auto element : array) {
      ondemand::value value;
      if (Failed(element.get(value), fault)) break;
      ARROW_RETURN_NOT_OK(children_[0].AppendElement(value, fault));
      if (fault != simdjson::SUCCESS) break;
    }
    return Status::OK();
  }

  std::string name_;
  arrow::ArrayBuilder* builder_;
  Type::type kind_;
  std::vector<Column> children_;
};

}  // namespace

struct JsonColumns::State {
  explicit State(std::unique_ptr<arrow::ArrayBuilder> made)
      : builder(std::move(made)), root("", builder.get()) {}

  /// Appends the document, or its member `name` unless that is empty.
  Status Append(std::string_view padded, std::string_view name, simdjson::error_code& fault) {
    ARROW_RETURN_NOT_OK(root.PadTo(rows++));
    ondemand::document document;
    ondemand::value value;
    MakeRoom(parser, padded.size());
    fault = parser.iterate(padded, padded.size() + kPadding).get(document);
    if (fault != simdjson::SUCCESS) return Status::OK();
    fault = name.empty() ? document.get_value().get(value) : document[name].get(value);
    if (fault != simdjson::SUCCESS) return Status::OK();
    return root.Append(value, fault);
  }

  std::unique_ptr<arrow::ArrayBuilder> builder;
  Column root;
  int64_t rows = 0;
  ondemand::parser parser;
  std::string padded_copy;
};

JsonColumns::JsonColumns(std::unique_ptr<State> state) : state_(std::move(state)) {}
JsonColumns::JsonColumns(JsonColumns&&) noexcept = default;
JsonColumns::~JsonColumns() = default;

Result<JsonColumns> JsonColumns::Make(const TypePtr& type) {
  ARROW_ASSIGN_OR_RAISE(auto builder, arrow::MakeBuilder(type));
  return JsonColumns(std::make_unique<State>(std::move(builder)));
}

Status JsonColumns::AppendLeniently(std::string_view object) {
  state_->padded_copy.assign(object).append(kPadding, ' ');
  simdjson::error_code ignored{};
  return state_->Append({state_->padded_copy.data(), object.size()}, "", ignored);
}

Status JsonColumns::AppendMember(std::string_view padded_object, std::string_view name) {
  simdjson::error_code fault{};
  ARROW_RETURN_NOT_OK(state_->Append(padded_object, name, fault));
  if (fault == simdjson::SUCCESS) return Status::OK();
  return MakeError(ErrorCode::kCorruptTable, simdjson::error_message(fault));
}

Result<std::shared_ptr<arrow::StructArray>> JsonColumns::Finish() {
  ARROW_RETURN_NOT_OK(state_->root.Complete(state_->rows));
  ARROW_ASSIGN_OR_RAISE(ArrayPtr rows, state_->builder->Finish());
  return std::static_pointer_cast<arrow::StructArray>(rows);
}

Result<ArrayPtr> ParseJsonObjects(const arrow::Array& texts, const TypePtr& type) {
  ARROW_ASSIGN_OR_RAISE(JsonColumns columns, JsonColumns::Make(type));
  for (const auto text : As<arrow::StringArray>(texts))
    ARROW_RETURN_NOT_OK(columns.AppendLeniently(text.value_or("")));
  return columns.Finish();
}

}  // namespace ebro
