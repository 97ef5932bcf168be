#include "datafile/value_sinks.h"

#include <algorithm>
#include <ranges>

#include <arrow/array.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include "base/datetime.h"
#include "datafile/bit_packing.h"
#include "datafile/physical.h"
#include "datafile/spread.h"
#include "datafile/string_sinks.h"
#include "datafile/varint.h"

namespace ebro {
namespace {

namespace bit_util = arrow::bit_util;

Status ValuesEndEarly() { return CorruptPage("its values end early"); }

ArrayPtr MakeFlatArray(TypePtr type, int64_t rows, BufferPtr validity, BufferPtr values,
                       int64_t nulls) {
  return arrow::MakeArray(arrow::ArrayData::Make(std::move(type), rows,
                                                 {std::move(validity), std::move(values)}, nulls));
}

// How a stored value of `width` bytes becomes Arrow's.
template <typename From, typename To = From>
struct Cast {
  using Integer = std::make_unsigned_t<From>;
  To operator()(const uint8_t* stored) const { return static_cast<To>(Load<From>(stored)); }
  static size_t width() { return sizeof(From); }
};

struct WideDecimal {
  __int128 operator()(const uint8_t* stored) const { return ReadBigEndian(stored, bytes); }
  size_t width() const { return bytes; }
  size_t bytes;
};

/// Nanoseconds of the day, then the Julian day. Far dates wrap, as in every reader.
struct Int96 {
  uint64_t operator()(const uint8_t* stored) const {
    constexpr uint64_t kJulianEpoch = 2'440'588;
    return ((Load<uint32_t>(stored + 8) - kJulianEpoch) * kMicrosPerDay) +
           (Load<uint64_t>(stored) / 1000);
  }
  static size_t width() { return 12; }
};

template <typename Convert>
class FixedSink final : public ValueSink {
 public:
  FixedSink(TypePtr type, Expected expected, Convert convert)
      : type_(std::move(type)), convert_(convert) {
    expected.Reserve(values_, sizeof(Word));
  }

  Status Append(Encoding encoding, Bytes encoded, const Picks& picks,
                ByteBuffer& /*content*/) override {
    if constexpr (requires { typename Convert::Integer; }) {
      using Integer = Convert::Integer;
      if (encoding == Encoding::DELTA_BINARY_PACKED) {
        if (kIsAsStored && picks.count() == picks.end)
          return DecodeDeltas(encoded, picks.end, values_.Extend<Integer>(picks.end));
        ARROW_RETURN_NOT_OK(DecodeDeltas(encoded, picks.end, decoded_.Reset<Integer>(picks.end)));
        encoded = decoded_.bytes();
        encoding = Encoding::PLAIN;
      }
    }
    if (encoding != Encoding::PLAIN) return UnsupportedEncoding(encoding);
    if (picks.end * convert_.width() > encoded.size()) return ValuesEndEarly();
    if (!picks.list.empty()) {
      Gather(encoded.data(), picks.list);
      return Status::OK();
    }
    picks.ForEachRun([&](size_t begin, size_t end) {
      if (kIsAsStored)
        return values_.Append(encoded.subspan(begin * sizeof(Word), (end - begin) * sizeof(Word)));
      Gather(encoded.data(), std::views::iota(begin, end));
    });
    return Status::OK();
  }

  Status Append(const Dictionary& dictionary, std::span<const uint32_t> indices) override {
    Gather(dictionary.plain->data(), indices);
    return Status::OK();
  }

  ArrayPtr Finish(BufferPtr validity, int64_t nulls) override {
    values_.Extend<Word>(nulls);
    const auto rows = static_cast<int64_t>(values_.size() / sizeof(Word));
    if (nulls > 0) Spread(values_.as<Word>(), rows - nulls, validity->data(), rows);
    return MakeFlatArray(type_, rows, std::move(validity), values_.FinishCompact(), nulls);
  }

 private:
  using Word = std::invoke_result_t<Convert, const uint8_t*>;
  static constexpr bool kIsAsStored = std::is_same_v<Convert, Cast<Word>>;

  // Plain loads are as quick as the vector gather instructions, or quicker.
  void Gather(const uint8_t* table, const auto& indices) {
    const Convert convert = convert_;
    Word* out = values_.Extend<Word>(indices.size());
#pragma GCC unroll 4
    for (const size_t index : indices) *out++ = convert(table + (index * convert.width()));
  }

  TypePtr type_;
  Convert convert_;
  ByteBuffer values_;
  ByteBuffer decoded_;
};

class BooleanSink final : public ValueSink {
 public:
  Status Append(Encoding encoding, Bytes encoded, const Picks& picks,
                ByteBuffer& /*content*/) override {
    const size_t size = (picks.end + 7) / 8;
    if (encoding == Encoding::RLE && encoded.size() >= 4) {
      ARROW_RETURN_NOT_OK(DecodeHybridBits(encoded.subspan(4), picks.end, decoded_.Reset(size)));
      encoded = decoded_.bytes();
    } else if (encoding != Encoding::PLAIN) {
      return UnsupportedEncoding(encoding);
    }
    if (size > encoded.size()) return ValuesEndEarly();
    const size_t more = ((dense_ + picks.count() + 7) / 8) - bits_.size();
    std::memset(bits_.Extend(more), 0, more);
    for (const uint32_t pick : picks.list)
      bit_util::SetBitTo(bits_.data(), dense_++, bit_util::GetBit(encoded.data(), pick));
    if (picks.list.empty()) {
      picks.CopyBits(encoded.data(), bits_.data(), dense_);
      dense_ += static_cast<int64_t>(picks.count());
    }
    return Status::OK();
  }

  Status Append(const Dictionary& /*dictionary*/, std::span<const uint32_t> /*indices*/) override {
    return UnsupportedEncoding(Encoding::RLE_DICTIONARY);
  }

  ArrayPtr Finish(BufferPtr validity, int64_t nulls) override {
    const int64_t rows = dense_ + nulls;
    if (nulls == 0) return MakeFlatArray(arrow::boolean(), rows, nullptr, bits_.Finish(), 0);
    ByteBuffer spread;
    for (int64_t first = 0, next = 0; first < rows; first += 64) {
      uint64_t word = 0;
      for (auto valid = Load<uint64_t>(validity->data() + (first / 8)); valid != 0 && next < dense_;
           valid &= valid - 1)
        word |= uint64_t{bit_util::GetBit(bits_.data(), next++)} << std::countr_zero(valid);
      spread.AppendValue(word);
    }
    return MakeFlatArray(arrow::boolean(), rows, std::move(validity), spread.Finish(), nulls);
  }

 private:
  int64_t dense_ = 0;
  ByteBuffer bits_;
  ByteBuffer decoded_;
};

}  // namespace

int WidthOf(const parquet::ColumnDescriptor& column) {
  return column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY
             ? column.type_length()
             : parquet::GetTypeByteSize(column.physical_type());
}

Status UnsupportedEncoding(Encoding encoding) {
  return CorruptPage(fmt::format("the encoding {} is not the footer's, or not for its type",
                                 parquet::EncodingToString(encoding)));
}

Result<Dictionary> Dictionary::Decode(const parquet::ColumnDescriptor& column, size_t size,
                                      ByteBuffer& content) {
  const Bytes plain = content.bytes();
  Dictionary dictionary{.size = size, .plain = content.Finish()};
  const bool fixed = column.physical_type() != parquet::Type::BYTE_ARRAY;
  bool intact = size * (fixed ? WidthOf(column) : 4) <= plain.size();
  if (intact && !fixed) {
    dictionary.entries.resize(size);
    Bytes rest = plain;
    intact = ConsumeByteArrays(rest, size, [&](size_t position, Bytes value) {
      const auto length = static_cast<uint32_t>(value.size());
      dictionary.entries[position] = {static_cast<uint32_t>(value.data() - plain.data()), length};
      dictionary.longest = std::max(dictionary.longest, length);
    });
  }
  if (!intact) return CorruptPage("its dictionary ends early");
  return dictionary;
}

bool IsDecodable(const parquet::ColumnDescriptor& column, const arrow::DataType& type) {
  const bool is_decimal = type.id() == arrow::Type::DECIMAL128;
  switch (column.physical_type()) {
    case parquet::Type::BYTE_ARRAY:
      return is_binary_like(type.id());
    case parquet::Type::FIXED_LEN_BYTE_ARRAY:
      return is_decimal && column.type_length() > 0 && column.type_length() <= 16;
    default:
      return is_primitive(type.id()) || is_decimal;
  }
}

std::unique_ptr<ValueSink> MakeValueSink(const parquet::ColumnDescriptor& column, TypePtr type,
                                         StringLayout layout, Expected expected) {
  const int width = type->byte_width();
  const auto fixed = [&]<typename Convert>(Convert convert) -> std::unique_ptr<ValueSink> {
    return std::make_unique<FixedSink<Convert>>(std::move(type), expected, convert);
  };
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN:
      return std::make_unique<BooleanSink>();
    case parquet::Type::INT32:
    case parquet::Type::FLOAT:
      if (width == 1) return fixed(Cast<int32_t, int8_t>());
      if (width == 2) return fixed(Cast<int32_t, int16_t>());
      return width == 4 ? fixed(Cast<int32_t>()) : fixed(Cast<int32_t, __int128>());
    case parquet::Type::INT64:
    case parquet::Type::DOUBLE:
      return width == 8 ? fixed(Cast<int64_t>()) : fixed(Cast<int64_t, __int128>());
    case parquet::Type::INT96:
      return fixed(Int96());
    case parquet::Type::BYTE_ARRAY:
      return layout == StringLayout::kViews ? MakeViewSink(type, expected)
                                            : MakeOffsetSink(std::move(type), expected);
    default:
      return fixed(WideDecimal{static_cast<size_t>(column.type_length())});
  }
}

}  // namespace ebro
