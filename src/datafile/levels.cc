#include "datafile/levels.h"

#include <arrow/util/bitmap_ops.h>

#include "datafile/bit_packing.h"
#include "datafile/simd.h"
#include "datafile/varint.h"

namespace ebro {
namespace {

size_t CountBefore(const uint64_t* bits, size_t end) {
  return arrow::internal::CountSetBits(reinterpret_cast<const uint8_t*>(bits), 0,
                                       static_cast<int64_t>(end));
}

}  // namespace

Levels::Levels(const parquet::ColumnDescriptor& column)
    : repetition_{column.max_repetition_level()}, definition_{column.max_definition_level()} {
  for (Sequence* sequence : {&repetition_, &definition_})
    sequence->bitmaps.resize(sequence->most + 2);
}

Result<Picks> Levels::Load(const Page& page, const PageRows& rows) {
  const bool repeats = repetition_.most > 0;
  Resize(repeats ? page.header.values : rows.end);
  for (const auto& [sequence, encoded] : {std::pair(&repetition_, page.repetition_levels),
                                          std::pair(&definition_, page.definition_levels)}) {
    if (sequence->most == 0) continue;
    ARROW_RETURN_NOT_OK(DecodeHybrid(encoded, std::bit_width<unsigned>(sequence->most), size_,
                                     sequence->levels.Reset<uint32_t>(size_)));
  }
  if (repeats) ARROW_RETURN_NOT_OK(FindRows(rows));
  if (!rows.list.empty()) return KeepListed(rows.list);
  if (!repeats) return KeepRange(rows.begin, rows.end);
  if (rows.end - rows.begin == rows.all) return KeepRange(0, size_);
  return KeepRange(row_starts_.as<uint32_t>()[rows.begin], row_starts_.as<uint32_t>()[rows.end]);
}

const uint64_t* Levels::AtLeast(Sequence& sequence, int level) {
  ByteBuffer& bitmap = sequence.bitmaps[std::clamp(level, 0, sequence.most + 1)];
  if (bitmap.size() > 0 || size_ == 0) return bitmap.as<uint64_t>();
  auto* bits = bitmap.Reset<uint64_t>(words());
  if (level <= 0 || level > sequence.most) {
    std::fill_n(bits, words(), level <= 0 ? ~uint64_t{0} : 0);
  } else {
    simd::AtLeast({sequence.levels.as<uint32_t>(), size_}, level, bitmap.data());
  }
  bits[words() - 1] &= ~uint64_t{0} >> ((words() * 64) - size_);
  return bits;
}

void Levels::Resize(size_t size) {
  size_ = size;
  for (Sequence* sequence : {&repetition_, &definition_}) {
    for (ByteBuffer& bitmap : sequence->bitmaps) bitmap.EndAt(bitmap.data());
  }
}

Status Levels::FindRows(const PageRows& rows) {
  const uint64_t* continues = Repeated(1);
  if (size_ == 0 || (continues[0] & 1) != 0 ||
      std::cmp_not_equal(size_ - CountBefore(continues, size_), rows.all))
    return CorruptPage("its rows are not those that the index describes");
  if (rows.list.empty() && rows.end - rows.begin == rows.all) return Status::OK();
  auto* out = row_starts_.Reset<uint32_t>(rows.all + 1);
  const uint64_t* all = Repeated(0);
  for (size_t word = 0; word < words(); ++word) {
    for (uint64_t starts = all[word] & ~continues[word]; starts != 0; starts &= starts - 1)
      *out++ = (word * 64) + std::countr_zero(starts);
  }
  *out = size_;
  return Status::OK();
}

Picks Levels::KeepRange(uint32_t begin, uint32_t end) {
  const uint64_t* has_value = Defined(definition_.most);
  const Picks picks{CountBefore(has_value, begin), CountBefore(has_value, end)};
  if (end - begin == size_) return picks;
  for (const Sequence* sequence : {&repetition_, &definition_}) {
    auto* levels = sequence->levels.as<uint32_t>();
    if (sequence->most > 0) std::memmove(levels, levels + begin, (end - begin) * sizeof *levels);
  }
  Resize(end - begin);
  return picks;
}

Picks Levels::KeepListed(std::span<const uint32_t> rows) {
  auto* const first = entries_.Reset<uint32_t>(size_);
  uint32_t* out = first;
  const auto* starts = row_starts_.as<uint32_t>();
  for (const uint32_t row : rows) {
    const auto [begin, end] =
        repetition_.most > 0 ? std::pair(starts[row], starts[row + 1]) : std::pair(row, row + 1);
    for (uint32_t entry = begin; entry < end; ++entry) *out++ = entry;
  }
  const std::span entries(first, out);
  const uint64_t* has_value = Defined(definition_.most);
  for (const Sequence* sequence : {&repetition_, &definition_}) {
    auto* levels = sequence->levels.as<uint32_t>();
    for (size_t i = 0; sequence->most > 0 && i < entries.size(); ++i)
      levels[i] = levels[entries[i]];
  }
  const auto list = ToValues(entries, has_value, [](bool) {});
  Resize(entries.size());
  return {0, list.empty() ? 0 : size_t{list.back()} + 1, list};
}

}  // namespace ebro
