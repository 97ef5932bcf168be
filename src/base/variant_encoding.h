#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/error.h"

// The binary form of variants. See VariantEncoding.md in apache/parquet-format.
namespace ebro::variant {

using Text = std::string_view;

enum BasicType : uint8_t { kPrimitive, kShortString, kObject, kArray };

enum PrimitiveType : uint8_t {
  kNull,
  kTrue,
  kFalse,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kDouble,
  kDecimal4,
  kDecimal8,
  kDecimal16,
  kDate,
  kTimestamp,
  kTimestampNtz,
  kFloat,
  kBinary,
  kString,
  kTime,
  kTimestampNanos,
  kTimestampNtzNanos,
  kUuid,
};

Status Invalid(Text why);

constexpr char Header(BasicType basic, size_t detail) {
  return static_cast<char>((detail << 2) | basic);
}

/// The `index`th little-endian integer of `width` bytes; zero where `bytes` ends.
size_t IntegerAt(Text bytes, size_t index, size_t width);

/// The names in a variant's metadata, which must outlive them.
class Names {
 public:
  /// Does nothing if the metadata is the same as the last.
  Status Load(Text metadata);

  std::vector<Text> by_id;
  std::unordered_map<Text, size_t> ids;

 private:
  Text metadata_;
};

std::string EncodeNames(const std::vector<std::string>& names);

/// A member of an object, or an element of an array, which has no id.
struct Item {
  size_t id;
  Text value;
};

/// The items of an object or array, in their order. Their values do not overlap.
Result<std::vector<Item>> ItemsOf(Text container, const Names& names);

/// An object's ids and encoded values, in the order of their names.
using Members = std::map<Text, std::pair<size_t, std::string>>;

void AppendObject(const Members& members, std::string& out);
void AppendArray(const std::vector<std::string>& elements, std::string& out);

/// `type` is `kString` or `kBinary`.
void AppendBytes(PrimitiveType type, Text bytes, std::string& out);

/// `unscaled` is 16 little-endian bytes.
void AppendDecimal(const void* unscaled, int precision, int scale, std::string& out);

}  // namespace ebro::variant
