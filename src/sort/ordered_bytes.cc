#include "sort/ordered_bytes.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include <arrow/array.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/endian.h>

#include "base/byte_buffer.h"

namespace ebro {
namespace {

using arrow::Type;

template <typename Signed>
void AppendInteger(Signed value, ByteBuffer& out) {
  using Bits = std::make_unsigned_t<Signed>;
  constexpr Bits kSign = Bits{1} << ((sizeof(Bits) * 8) - 1);
  out.AppendValue(
      arrow::bit_util::ToBigEndian(static_cast<Bits>(static_cast<Bits>(value) ^ kSign)));
}

template <typename Signed, typename Float>
void AppendFloat(Float value, ByteBuffer& out) {
  constexpr Signed kMost = std::numeric_limits<Signed>::max();
  const Signed bits = std::isnan(value) ? kMost : std::bit_cast<Signed>(value);
  AppendInteger<Signed>(bits < 0 ? bits ^ kMost : bits, out);
}

/// Two zeros end the text, so a zero within it is followed by something greater.
void AppendText(Bytes text, ByteBuffer& out) {
  uint8_t* end = out.Reserve((text.size() * 2) + 2);
  for (const uint8_t byte : text) {
    *end++ = byte;
    if (byte == 0) *end++ = 1;
  }
  out.EndAt(std::fill_n(end, 2, 0));
}

void Append(const arrow::ArraySpan& values, int64_t row, ByteBuffer& out) {
  const Type::type id = values.type->id();
  const bool is_set = id != Type::NA && values.IsValid(row);
  out.AppendValue(is_set);
  if (!is_set) return;
  switch (id) {
    case Type::BOOL:
      return out.AppendValue(arrow::bit_util::GetBit(values.buffers[1].data, values.offset + row));
    case Type::INT8:
      return AppendInteger(values.GetValues<int8_t>(1)[row], out);
    case Type::INT16:
      return AppendInteger(values.GetValues<int16_t>(1)[row], out);
    case Type::INT32:
    case Type::DATE32:
      return AppendInteger(values.GetValues<int32_t>(1)[row], out);
    case Type::INT64:
    case Type::TIMESTAMP:
      return AppendInteger(values.GetValues<int64_t>(1)[row], out);
    case Type::FLOAT:
      return AppendFloat<int32_t>(values.GetValues<float>(1)[row], out);
    case Type::DOUBLE:
      return AppendFloat<int64_t>(values.GetValues<double>(1)[row], out);
    case Type::DECIMAL128: {
      const uint8_t* low = values.buffers[1].data + ((values.offset + row) * 16);
      AppendInteger(Load<int64_t>(low + 8), out);
      return out.AppendValue(arrow::bit_util::ToBigEndian(Load<uint64_t>(low)));
    }
    case Type::STRUCT:
      for (const arrow::ArraySpan& field : values.child_data)
        Append(field, values.offset + row, out);
      return;
    default:
      break;
  }
  const int32_t* offsets = values.GetValues<int32_t>(1) + row;
  if (arrow::is_binary_like(id))
    return AppendText({values.buffers[2].data + offsets[0], values.buffers[2].data + offsets[1]},
                      out);
  for (int64_t element = offsets[0]; element < offsets[1]; ++element) {
    out.AppendValue(true);
    Append(values.child_data[0], element, out);
  }
  out.AppendValue(false);
}

}  // namespace

std::shared_ptr<KeyArray> OrderedBytes(const arrow::ArrayVector& columns, int64_t rows) {
  std::vector<arrow::ArraySpan> spans;
  for (const ArrayPtr& values : columns) spans.emplace_back(*values->data());
  ByteBuffer keys;
  ByteBuffer offsets;
  keys.Reserve(rows * spans.size() * 9);
  auto* end = offsets.Extend<int64_t>(rows + 1);
  *end = 0;
  for (int64_t row = 0; row < rows; ++row) {
    for (const arrow::ArraySpan& values : spans) Append(values, row, keys);
    *++end = static_cast<int64_t>(keys.size());
  }
  return std::make_shared<KeyArray>(rows, offsets.Finish(), keys.Finish());
}

uint64_t HeadOf(std::string_view key) {
  std::array<uint8_t, 8> head{};
  const auto* bytes = reinterpret_cast<const uint8_t*>(key.data());
  if (key.size() < head.size()) {
    std::copy_n(bytes, key.size(), head.begin());
    bytes = head.data();
  }
  return arrow::bit_util::FromBigEndian(Load<uint64_t>(bytes));
}

}  // namespace ebro
