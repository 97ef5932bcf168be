#include "datafile/value_encoders.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include <arrow/array.h>
#include <arrow/util/bitmap_ops.h>

#include "datafile/bit_packing.h"
#include "datafile/numbering.h"
#include "datafile/physical.h"
#include "datafile/simd.h"

namespace ebro {
namespace {

constexpr size_t kLargestDictionary = 1 << 20;
constexpr size_t kSampleSize = 4096;

/// How many distinct values a column has, judged by the repeats in a sample of it.
template <typename Keys>
double EstimateDistinct(double rows, Keys keys) {
  // Enough to see about a hundred repeats if a dictionary would just pay.
  const size_t count =
      std::min({keys.size(), kSampleSize, static_cast<size_t>(8 * std::sqrt(rows))});
  Numbering<Keys> sample(count);
  RowList ignored(count);
  sample.Number(keys, count, ignored.data());
  const auto seen = static_cast<double>(sample.keys().size());
  const double repeats = static_cast<double>(count) - seen;
  return repeats == 0 ? INFINITY
                      : std::max(seen, seen * static_cast<double>(count) / (2 * repeats));
}

/// The part that encoders with a dictionary share.
template <typename Keys>
class DictionaryEncoder : public ValueEncoder {
 public:
  explicit DictionaryEncoder(int64_t rows) : rows_(static_cast<double>(rows)) {}

  std::pair<Bytes, int32_t> dictionary() const override {
    return {plain_.bytes(), static_cast<int32_t>(keys().size())};
  }

 protected:
  using Key = Keys::Key;

  bool Pays(double distinct, double value_bytes) const {
    return distinct * 3 <= rows_ && distinct * value_bytes <= kLargestDictionary;
  }

  double rows() const { return rows_; }
  bool full() const { return plain_.size() > kLargestDictionary; }

  std::span<const uint32_t> AppendIndices(Keys page, ByteBuffer& out) {
    const size_t count = page.size();
    const size_t known = keys().size();
    const std::span<uint32_t> indices(indices_.Reset<uint32_t>(count), count);
    numbering_.Number(page, count, indices.data());
    for (const Key key : std::span(numbering_.keys()).subspan(known)) {
      if constexpr (std::is_integral_v<Key>) {
        plain_.AppendValue(key);
      } else {
        plain_.AppendValue(static_cast<uint32_t>(key.size()));
        std::ranges::copy(key, plain_.Extend(key.size()));
      }
    }
    const int width = std::max<int>(1, std::bit_width(keys().size() - 1));
    out.AppendValue(static_cast<uint8_t>(width));
    EncodeHybrid(indices, width, out);
    return indices;
  }

  const std::vector<Key>& keys() const { return numbering_.keys(); }

 private:
  double rows_;
  Numbering<Keys> numbering_{0};
  ByteBuffer plain_;
  ByteBuffer indices_;
};

template <typename T>
class NumberEncoder final : public DictionaryEncoder<NumberKeys<T>> {
 public:
  NumberEncoder(int64_t rows, bool allow_deltas)
      : DictionaryEncoder<NumberKeys<T>>(rows), allow_deltas_(allow_deltas) {}

  ValueEncoder::Page Encode(const ArrayPtr& array, ByteBuffer& out) override {
    const std::span<const T> values(array->data()->GetValues<T>(1), array->length());
    if (!encoding_) encoding_ = Choose(values);
    if (this->full()) encoding_ = Encoding::PLAIN;
    if (encoding_ == Encoding::RLE_DICTIONARY) {
      this->AppendIndices({values}, out);
    } else if (encoding_ == Encoding::PLAIN) {
      out.Append({reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()});
    } else if constexpr (std::is_integral_v<T>) {
      EncodeDeltas(values, out);
    }
    const auto [min, max] = simd::MinMax(values);
    using Wide = std::conditional_t<std::is_integral_v<T>, __int128, double>;
    return {*encoding_, {Wide{min}, Wide{max}, false, std::isnan(min)}};
  }

 private:
  /// Takes the encoding with the fewest bits a value. Deltas get the benefit of the doubt against
  /// a large dictionary, as they need no hashing and no dictionary page to find one row.
  Encoding Choose(std::span<const T> values) const {
    Encoding best = Encoding::PLAIN;
    double bits = sizeof(T) * 8 * 0.9;
    if constexpr (std::is_integral_v<T>) {
      ByteBuffer trial;
      const auto sample = values.first(std::min(values.size(), kSampleSize));
      EncodeDeltas(sample, trial);
      const double delta_bits =
          8.0 * static_cast<double>(trial.size()) / static_cast<double>(sample.size());
      if (allow_deltas_ && delta_bits < bits)
        std::tie(best, bits) = std::pair(Encoding::DELTA_BINARY_PACKED, delta_bits);
    }
    const double distinct = EstimateDistinct(this->rows(), NumberKeys<T>{values});
    const double handicap = distinct > 256 ? 2 : 0;
    return this->Pays(distinct, sizeof(T)) && std::log2(distinct) + handicap < bits
               ? Encoding::RLE_DICTIONARY
               : best;
  }

  bool allow_deltas_;
  std::optional<Encoding> encoding_;
};

/// Finds the least and greatest string. Most are settled by their first eight bytes, as a number.
class StringExtremes {
 public:
  explicit StringExtremes(std::string_view first) : min_(first), max_(first) {}

  void Include(std::string_view value) {
    const uint64_t head = HeadOf(value);
    if (head <= min_head_ && value < min_) std::tie(min_, min_head_) = std::pair(value, head);
    if (head >= max_head_ && value > max_) std::tie(max_, max_head_) = std::pair(value, head);
  }

  ValueRange range() const { return {std::string(min_), std::string(max_), false}; }

 private:
  static uint64_t HeadOf(std::string_view value) {
    uint64_t head = 0;
    if (value.size() >= sizeof head) {
      std::memcpy(&head, value.data(), sizeof head);
    } else {
      for (size_t i = 0; i < value.size(); ++i)
        head |= uint64_t{static_cast<uint8_t>(value[i])} << (8 * i);
    }
    return std::byteswap(head);
  }

  std::string_view min_;
  std::string_view max_;
  uint64_t min_head_ = HeadOf(min_);
  uint64_t max_head_ = HeadOf(max_);
};

class StringEncoder final : public DictionaryEncoder<StringKeys> {
 public:
  using DictionaryEncoder::DictionaryEncoder;

  Page Encode(const ArrayPtr& array, ByteBuffer& out) override {
    const auto& strings = As<arrow::BinaryArray>(*array);
    const size_t count = strings.length();
    const StringKeys page{{strings.raw_value_offsets(), count + 1},
                          reinterpret_cast<const char*>(strings.raw_data())};
    const size_t plain_size = strings.total_values_length() + (4 * count);
    if (!use_dictionary_) {
      use_dictionary_ = Pays(EstimateDistinct(rows(), page),
                             static_cast<double>(plain_size) / static_cast<double>(count));
    }
    StringExtremes extremes(page[0]);
    if (*use_dictionary_ && !full()) {
      key_owners_.push_back(array);
      const auto indices = AppendIndices(page, out);
      std::vector<uint8_t> used(keys().size());
      for (const uint32_t index : indices) used[index] = 1;
      for (size_t i = 0; i < used.size(); ++i) {
        if (used[i] != 0) extremes.Include(keys()[i]);
      }
      return {Encoding::RLE_DICTIONARY, extremes.range()};
    }
    uint8_t* to = out.Extend(plain_size);
    const char* const end = page.bytes + page.offsets.back();
    for (size_t i = 0; i < count; ++i) {
      const std::string_view value = page[i];
      extremes.Include(value);
      Store(to, static_cast<uint32_t>(value.size()));
      CopyString(value.data(), value.size(), end, to + 4);
      to += 4 + value.size();
    }
    return {Encoding::PLAIN, extremes.range()};
  }

 private:
  std::optional<bool> use_dictionary_;
  arrow::ArrayVector key_owners_;
};

class BooleanEncoder final : public ValueEncoder {
 public:
  Page Encode(const ArrayPtr& array, ByteBuffer& out) override {
    const auto& values = As<arrow::BooleanArray>(*array);
    const int64_t size = arrow::bit_util::BytesForBits(values.length());
    uint8_t* bits = out.Extend(size);
    bits[size - 1] = 0;
    arrow::internal::CopyBitmap(values.values()->data(), values.offset(), values.length(), bits, 0);
    const int64_t trues = values.true_count();
    return {Encoding::PLAIN,
            {__int128{trues == values.length() ? 1 : 0}, __int128{trues > 0 ? 1 : 0}, false}};
  }
};

class WideDecimalEncoder final : public ValueEncoder {
 public:
  explicit WideDecimalEncoder(size_t width) : width_(width) {}

  Page Encode(const ArrayPtr& array, ByteBuffer& out) override {
    const uint8_t* from = As<arrow::Decimal128Array>(*array).raw_values();
    uint8_t* to = out.Extend(array->length() * width_);
    auto min = Load<__int128>(from);
    __int128 max = min;
    for (int64_t left = array->length(); left > 0; --left, from += sizeof min, to += width_) {
      const auto value = Load<__int128>(from);
      WriteBigEndian(value, width_, to);
      min = std::min(min, value);
      max = std::max(max, value);
    }
    return {Encoding::PLAIN, {min, max, false}};
  }

 private:
  const size_t width_;
};

}  // namespace

std::unique_ptr<ValueEncoder> MakeValueEncoder(const parquet::ColumnDescriptor& column,
                                               int64_t rows, bool allow_deltas) {
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN:
      return std::make_unique<BooleanEncoder>();
    case parquet::Type::INT32:
      return std::make_unique<NumberEncoder<int32_t>>(rows, allow_deltas);
    case parquet::Type::INT64:
      return std::make_unique<NumberEncoder<int64_t>>(rows, allow_deltas);
    case parquet::Type::FLOAT:
      return std::make_unique<NumberEncoder<float>>(rows, allow_deltas);
    case parquet::Type::DOUBLE:
      return std::make_unique<NumberEncoder<double>>(rows, allow_deltas);
    case parquet::Type::BYTE_ARRAY:
      return std::make_unique<StringEncoder>(rows);
    default:
      return std::make_unique<WideDecimalEncoder>(column.type_length());
  }
}

}  // namespace ebro
