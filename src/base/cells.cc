#include "base/cells.h"

#include <absl/hash/hash.h>
#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>

#include "base/byte_buffer.h"

namespace ebro {
namespace {

uint64_t Mix(uint64_t hash, uint64_t word) {
  const __uint128_t product = static_cast<__uint128_t>(hash ^ word) * 0x9E37'79B9'7F4A'7C15;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

Result<BufferPtr> ReplacedValidity(const arrow::ArrayData& kept, const RowList& rows,
                                   const arrow::ArrayData& fresh) {
  if (!kept.MayHaveNulls() && !fresh.MayHaveNulls()) return nullptr;
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, arrow::AllocateBitmap(kept.length));
  uint8_t* bits = validity->mutable_data();
  std::memset(bits, 0xFF, validity->size());
  if (kept.MayHaveNulls())
    arrow::internal::CopyBitmap(kept.buffers[0]->data(), kept.offset, kept.length, bits, 0);
  for (int64_t i = 0; i < std::ssize(rows); ++i)
    arrow::bit_util::SetBitTo(bits, rows[i], fresh.IsValid(i));
  return validity;
}

/// A builder spends longer on each of many short runs than on the values in it.
Result<ArrayPtr> ReplaceFlat(const arrow::ArrayData& kept, const RowList& rows,
                             const arrow::ArrayData& fresh) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, ReplacedValidity(kept, rows, fresh));
  ByteBuffer bytes;
  if (const int64_t width = kept.type->byte_width(); width > 0) {
    bytes.Append({kept.GetValues<uint8_t>(1, kept.offset * width),
                  static_cast<size_t>(kept.length * width)});
    const auto* next = fresh.GetValues<uint8_t>(1, fresh.offset * width);
    for (const uint32_t row : rows)
      std::memcpy(bytes.data() + (row * width), std::exchange(next, next + width), width);
    return arrow::MakeArray(
        arrow::ArrayData::Make(kept.type, kept.length, {std::move(validity), bytes.Finish()}));
  }
  ByteBuffer offsets;
  auto* out = offsets.Extend<int32_t>(kept.length + 1);
  *out = 0;
  bytes.Reserve(kept.GetValues<int32_t>(1)[kept.length] - kept.GetValues<int32_t>(1)[0]);
  const auto copy = [&](const arrow::ArrayData& from, int64_t begin, int64_t end) {
    const auto* starts = from.GetValues<int32_t>(1);
    const int64_t shift = static_cast<int64_t>(bytes.size()) - starts[begin];
    bytes.Append({from.GetValues<uint8_t>(2, starts[begin]),
                  static_cast<size_t>(starts[end] - starts[begin])});
    for (int64_t row = begin; row < end; ++row)
      *++out = static_cast<int32_t>(starts[row + 1] + shift);
  };
  int64_t done = 0;
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    copy(kept, std::exchange(done, rows[i] + 1), rows[i]);
    copy(fresh, i, i + 1);
  }
  copy(kept, done, kept.length);
  if (bytes.size() > INT32_MAX)
    return Status::CapacityError("more than 2 GiB of strings in one batch");
  return arrow::MakeArray(arrow::ArrayData::Make(
      kept.type, kept.length, {std::move(validity), offsets.Finish(), bytes.Finish()}));
}

}  // namespace

Cells::Cells(ArrayPtr values) : values_(std::move(values)), has_nulls_(values_->null_count() > 0) {
  const arrow::Type::type id = values_->type_id();
  if (arrow::is_binary_like(id)) {
    bytes_ = values_->data()->GetValues<char>(2, 0);
    offsets_ = As<arrow::BinaryArray>(*values_).raw_value_offsets();
  } else if (id == arrow::Type::BOOL) {
    unpacked_ = std::make_shared<std::string>();
    for (const auto value : As<arrow::BooleanArray>(*values_))
      *unpacked_ += value == true ? 'T' : 'F';
    bytes_ = unpacked_->data();
    width_ = 1;
  } else if (id != arrow::Type::NA) {
    const int width = values_->type()->byte_width();
    bytes_ = values_->data()->GetValues<char>(1, values_->offset() * width);
    width_ = width;
  }
}

void Cells::Hash(int64_t first, std::span<uint64_t> hashes) const {
  const auto mix_all = [&](auto word_at) {
    int64_t row = first;
    for (uint64_t& hash : hashes) hash = Mix(hash, word_at(row++));
  };
  const auto mix_words = [&](auto word_at) {
    if (!has_nulls_) return mix_all(word_at);
    mix_all([&](int64_t row) { return values_->IsNull(row) ? UINT64_MAX : word_at(row); });
  };
  const auto* bytes = reinterpret_cast<const uint8_t*>(bytes_);
  if (width_ == 8) {
    mix_words([=](int64_t row) { return Load<uint64_t>(bytes + (row * 8)); });
  } else if (width_ == 4) {
    mix_words([=](int64_t row) { return uint64_t{Load<uint32_t>(bytes + (row * 4))}; });
  } else {
    mix_words([this](int64_t row) -> uint64_t { return absl::HashOf((*this)[row]); });
  }
}

RowList SameRows(const ArrayPtr& a, const ArrayPtr& b) {
  RowList same;
  const auto collect = [&](const auto& is_same) {
    for (uint32_t row = 0; row < a->length(); ++row) {
      if (is_same(row)) same.push_back(row);
    }
  };
  if (arrow::is_nested(a->type_id())) {
    const auto exactly = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
    collect([&](int64_t row) { return a->RangeEquals(*b, row, row + 1, row, exactly); });
  } else {
    collect(
        [left = Cells(a), right = Cells(b)](int64_t row) { return left.Same(row, right, row); });
  }
  return same;
}

Result<ArrayPtr> ReplaceRows(const arrow::Array& values, const RowList& rows,
                             const ArrayPtr& replacements) {
  if (std::ssize(rows) == values.length()) return replacements;
  if (values.type()->byte_width() > 0 || is_binary_like(values.type_id()))
    return ReplaceFlat(*values.data(), rows, *replacements->data());
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr both, Join({arrow::MakeArray(values.data()), replacements}));
  RowList sources = AllRows(values.length());
  for (size_t i = 0; i < rows.size(); ++i) sources[rows[i]] = values.length() + i;
  return TakeRows(both, sources);
}

}  // namespace ebro
