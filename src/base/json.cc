#include "base/json.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <simdjson.h>

#include "base/json_room.h"
#include "base/json_writer.h"

namespace ebro {

struct JsonParser {
  static constexpr int kMostDepth = 400;
  static constexpr int kMostValues = 4'000'000;
  static constexpr size_t kUsualMembers = 4;

  Json Convert(simdjson::ondemand::value value, int depth) {
    using simdjson::ondemand::json_type;
    if (depth > kMostDepth)
      throw std::length_error(fmt::format("the JSON nests more than {} deep", kMostDepth));
    if (++values > kMostValues) {
      throw std::length_error(
          fmt::format("the JSON has more than {} values", fmt::group_digits(kMostValues)));
    }
    Json json;
    switch (value.type()) {
      case json_type::object:
        json.kind_ = Json::Kind::kObject;
        json.children_.reserve(kUsualMembers);
        for (simdjson::ondemand::field field : value.get_object()) {
          std::string key(field.unescaped_key(/*allow_replacement=*/true).value());
          json.children_.push_back(Convert(field.value(), depth + 1));
          json.children_.back().key_ = std::move(key);
        }
        break;
      case json_type::array:
        json.kind_ = Json::Kind::kArray;
        for (auto element : value.get_array()) {
          json.children_.push_back(Convert(element.value(), depth + 1));
        }
        break;
      case json_type::string:
        json.kind_ = Json::Kind::kString;
        json.text_ = value.get_string(/*allow_replacement=*/true).value();
        break;
      default:
        json.text_ = absl::StripTrailingAsciiWhitespace(value.raw_json_token());
        if (json.text_ == "null") break;
        json.kind_ = Json::Kind::kToken;
        if (!json.boolean()) value.get_double().value();  // Throws unless it is a number.
    }
    return json;
  }

  int values = 0;
};

Result<Json> Json::Parse(std::string_view text) {
  return CatchAs(ErrorCode::kCorruptTable, [&]() -> Result<Json> {
    // In an array, a lone string or number is an ordinary value to simdjson.
    const simdjson::padded_string wrapped(fmt::format("[{}]", text));
    simdjson::ondemand::parser parser;
    if (wrapped.data() == nullptr) throw std::bad_alloc();
    MakeRoom(parser, wrapped.size());
    simdjson::ondemand::document document = parser.iterate(wrapped);
    Json array = JsonParser().Convert(document.get_value(), 0);
    if (array.children_.size() != 1 || !document.at_end()) {
      return Error(ErrorCode::kCorruptTable, "expected one JSON value");
    }
    return std::move(array.children_.front());
  });
}

std::optional<std::string> Json::string() const {
  if (kind_ != Kind::kString) return std::nullopt;
  return text_;
}

std::optional<int64_t> Json::integer() const {
  int64_t value = 0;
  if (kind_ != Kind::kToken || !absl::SimpleAtoi(text_, &value)) return std::nullopt;
  return value;
}

std::optional<bool> Json::boolean() const {
  if (kind_ != Kind::kToken || (text_ != "true" && text_ != "false")) return std::nullopt;
  return text_ == "true";
}

const Json& Json::operator[](std::string_view key) const {
  static const Json absent;
  const auto found = std::ranges::find(children_, key, &Json::key_);
  return is_object() && found != children_.end() ? *found : absent;
}

std::vector<std::string> Json::strings() const {
  std::vector<std::string> strings;
  strings.reserve(children_.size());
  for (const Json& child : children_) strings.push_back(child.text());
  return strings;
}

std::map<std::string, std::string> Json::entries() const {
  std::map<std::string, std::string> entries;
  for (const Json& child : children_) {
    if (!child.is_null()) entries[child.key_] = child.text();
  }
  return entries;
}

std::string Json::Serialize() const {
  JsonWriter writer;
  switch (kind_) {
    case Kind::kNull:
      return "null";
    case Kind::kToken:
      return text_;
    case Kind::kString:
      return writer.Value(text_).Finish();
    case Kind::kArray:
      writer.BeginArray();
      for (const Json& child : children_) writer.Raw(child.Serialize());
      return writer.EndArray().Finish();
    case Kind::kObject:
      writer.BeginObject();
      for (const Json& child : children_) writer.Key(child.key_).Raw(child.Serialize());
      return writer.EndObject().Finish();
  }
  return {};
}

}  // namespace ebro
