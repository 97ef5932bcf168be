#include "base/variant.h"

#include <cmath>

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <arrow/api.h>
#include <arrow/util/key_value_metadata.h>

#include "base/byte_buffer.h"
#include "base/context.h"
#include "base/datetime.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "base/value_text.h"
#include "base/variant_encoding.h"

namespace ebro {
namespace {

using namespace variant;  // NOLINT(google-build-using-namespace)

constexpr int kMostDepth = 400;

class Encoder {
 public:
  std::string metadata() const { return EncodeNames(names_); }

  Status Append(const Json& json, std::string& out) {
    if (json.is_object()) {
      Members members;
      for (const Json& child : json.children()) {
        const auto [id, is_new] = ids_.emplace(child.key(), names_.size());
        if (is_new) names_.push_back(child.key());
        if (members.contains(child.key()))
          return Status::Invalid("an object has the key '", child.key(), "' twice");
        members[child.key()].first = id->second;
        ARROW_RETURN_NOT_OK(Append(child, members[child.key()].second));
      }
      AppendObject(members, out);
    } else if (json.is_array()) {
      std::vector<std::string> elements;
      for (const Json& child : json.children())
        ARROW_RETURN_NOT_OK(Append(child, elements.emplace_back()));
      AppendArray(elements, out);
    } else if (const auto text = json.string()) {
      AppendBytes(kString, *text, out);
    } else if (json.is_null() || json.boolean()) {
      out += Header(kPrimitive, json.is_null() ? kNull : kFalse - (json.boolean() == true ? 1 : 0));
    } else {
      return AppendNumber(json, out);
    }
    return Status::OK();
  }

 private:
  static Status AppendNumber(const Json& json, std::string& out) {
    const std::string text = json.text();
    arrow::Decimal128 unscaled;
    int precision = 0;
    int scale = 0;
    double real = 0;
    if (const auto whole = json.integer()) {
      const int size_class = 3 - (std::in_range<int32_t>(*whole) + std::in_range<int16_t>(*whole) +
                                  std::in_range<int8_t>(*whole));
      out.append(1, Header(kPrimitive, kInt8 + size_class))
          .append(reinterpret_cast<const char*>(&*whole), size_t{1} << size_class);
    } else if (text.find_first_of("eE") != text.npos && absl::SimpleAtod(text, &real)) {
      out.append(1, Header(kPrimitive, kDouble))
          .append(reinterpret_cast<const char*>(&real), sizeof real);
    } else if (arrow::Decimal128::FromString(text, &unscaled, &precision, &scale).ok() &&
               std::max(precision, scale) <= 38) {
      AppendDecimal(unscaled.native_endian_bytes(), std::max(precision, scale), scale, out);
    } else {
      return Status::Invalid("the number ", text, " has more than 38 digits");
    }
    return Status::OK();
  }

  std::vector<std::string> names_;
  std::map<std::string, size_t> ids_;
};

Status WritePrimitive(PrimitiveType type, Text bytes, JsonWriter& json) {
  constexpr auto kSizes =
      std::to_array<size_t>({0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, 4, 4, 8, 8, 8, 16});
  if (type >= kSizes.size() || bytes.size() < kSizes[type])
    return Invalid("a value is cut short or of an unknown type");
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  const auto integer = [&](size_t skipped) {
    const size_t size = kSizes[type] - skipped;
    __int128 value = static_cast<int8_t>(data[skipped + size - 1]) < 0 ? -1 : 0;
    std::memcpy(&value, data + skipped, size);
    return value;
  };
  const auto low = [&] { return static_cast<int64_t>(integer(0)); };
  const auto real = [&](auto value) -> JsonWriter& {
    return std::isfinite(value) ? json.Raw(FormatFloat(value)) : json.Value(FormatFloat(value));
  };
  const char* zone = type == kTimestamp || type == kTimestampNanos ? "Z" : "";
  if (type <= kFalse) json.Raw(std::array{"null", "true", "false"}[type]);
  if (type >= kInt8 && type <= kInt64) json.Value(low());
  if (type == kDouble) real(Load<double>(data));
  if (type == kFloat) real(Load<float>(data));
  if (type >= kDecimal4 && type <= kDecimal16) {
    json.Raw(FormatDecimal(
        {static_cast<int64_t>(integer(1) >> 64), static_cast<uint64_t>(integer(1))}, data[0]));
  }
  if (type == kDate) json.Value(FormatDate(low()));
  if (type == kTime)
    json.Value(FormatTimestamp(FloorMod(low(), kMicrosPerDay), ' ', std::nullopt).substr(11));
  if (type == kTimestamp || type == kTimestampNtz)
    json.Value(FormatTimestamp(low(), 'T', std::nullopt) + zone);
  if (type == kTimestampNanos || type == kTimestampNtzNanos) {
    json.Value(fmt::format("{}{:03}{}", FormatTimestamp(FloorDiv(low(), 1000), 'T', 6),
                           FloorMod(low(), 1000), zone));
  }
  if (type == kUuid)
    json.Value(
        FormatUuid(std::byteswap(Load<uint64_t>(data)), std::byteswap(Load<uint64_t>(data + 8))));
  if (type == kBinary || type == kString) {
    const Text content = bytes.substr(4, IntegerAt(bytes, 0, 4));
    if (content.size() != IntegerAt(bytes, 0, 4)) return Invalid("a string ends early");
    json.Value(type == kBinary ? absl::Base64Escape(content) : std::string(content));
  }
  return Status::OK();
}

Status WriteValue(Text value, const Names& names, int depth, JsonWriter& json) {
  if (value.empty() || depth > kMostDepth) return Invalid("a value is empty or nests too deep");
  const int basic = value[0] & 3;
  const size_t detail = static_cast<uint8_t>(value[0]) >> 2;
  if (basic == kPrimitive)
    return WritePrimitive(static_cast<PrimitiveType>(detail), value.substr(1), json);
  if (basic == kShortString) {
    json.Value(value.substr(1, detail));
    return detail < value.size() ? Status::OK() : Invalid("a string ends early");
  }
  ARROW_ASSIGN_OR_RAISE(const std::vector<Item> items, ItemsOf(value, names));
  json.Raw(basic == kObject ? "{" : "[");
  for (const Item& item : items) {
    ARROW_RETURN_NOT_OK(WriteValue(item.value, names, depth + 1,
                                   basic == kObject ? json.Key(names.by_id[item.id]) : json));
  }
  std::ignore = basic == kObject ? json.EndObject() : json.EndArray();
  return Status::OK();
}

}  // namespace

const TypePtr& VariantType() {
  static const TypePtr type = arrow::struct_(
      {arrow::field("metadata", arrow::binary(), arrow::key_value_metadata({"variant"}, {"true"})),
       arrow::field("value", arrow::binary())});
  return type;
}

bool IsVariant(const arrow::DataType& type) {
  if (type.id() != arrow::Type::STRUCT || type.num_fields() != 2) return false;
  const FieldPtr marked = As<arrow::StructType>(type).GetFieldByName("metadata");
  return marked && marked->metadata() && marked->metadata()->Contains("variant") &&
         As<arrow::StructType>(type).GetFieldByName("value");
}

Result<std::string> VariantToJson(const arrow::StructArray& variants, int64_t row) {
  const ArrayPtr metadata = variants.GetFieldByName("metadata");
  const ArrayPtr value = variants.GetFieldByName("value");
  if (!metadata || !value || metadata->type_id() != arrow::Type::BINARY ||
      value->type_id() != arrow::Type::BINARY || metadata->IsNull(row) || value->IsNull(row)) {
    return Invalid("it lacks a binary metadata or value");
  }
  Names names;
  ARROW_RETURN_NOT_OK(names.Load(As<arrow::BinaryArray>(*metadata).GetView(row)));
  JsonWriter json;
  ARROW_RETURN_NOT_OK(WriteValue(As<arrow::BinaryArray>(*value).GetView(row), names, 0, json));
  std::string text = json.Finish();
  if (!IsValidUtf8(text)) return Invalid("a string is not UTF-8");
  return text;
}

Result<ArrayPtr> VariantsFromJson(const arrow::Array& texts) {
  if (texts.type_id() != arrow::Type::STRING)
    return Error(ErrorCode::kInvalidArgument, "expected strings, not {}", texts.type()->ToString());
  arrow::BinaryBuilder metadata;
  arrow::BinaryBuilder values;
  for (const auto text : As<arrow::StringArray>(texts)) {
    Encoder encoder;
    std::string value;
    const auto json = Json::Parse(text.value_or("null"));
    if (const Status status = json.ok() ? encoder.Append(*json, value) : json.status();
        !status.ok()) {
      return Error(ErrorCode::kSchemaMismatch, "'{}' is not JSON that a variant can hold: {}",
                   Utf8Prefix(text.value_or(""), 60), status.message());
    }
    ARROW_RETURN_NOT_OK(metadata.Append(encoder.metadata()));
    ARROW_RETURN_NOT_OK(values.Append(value));
  }
  arrow::ArrayVector children(2);
  ARROW_RETURN_NOT_OK(metadata.Finish(children.data()));
  ARROW_RETURN_NOT_OK(values.Finish(&children[1]));
  return WithChildren(texts, VariantType(), children);
}

Result<ArrayPtr> VariantsToJson(const arrow::Array& variants) {
  if (variants.type_id() != arrow::Type::STRUCT)
    return Error(ErrorCode::kInvalidArgument, "expected variants, not {}",
                 variants.type()->ToString());
  arrow::StringBuilder texts;
  for (int64_t row = 0; row < variants.length(); ++row) {
    if (variants.IsNull(row)) {
      ARROW_RETURN_NOT_OK(texts.AppendNull());
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const std::string text,
                          VariantToJson(As<arrow::StructArray>(variants), row));
    ARROW_RETURN_NOT_OK(texts.Append(text));
  }
  return texts.Finish();
}

}  // namespace ebro
