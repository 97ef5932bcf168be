#include "protocol/row_set.h"

#include <algorithm>

#include <roaring/roaring64.h>

#include "base/error.h"

namespace ebro {

RowSet::RowSet(roaring64_bitmap_t* bitmap) : bitmap_(bitmap, roaring64_bitmap_free) {
  if (bitmap == nullptr) throw std::bad_alloc();
}

RowSet::RowSet() : RowSet(roaring64_bitmap_create()) {}

RowSet::RowSet(std::span<const int64_t> positions) : RowSet() {
  roaring64_bitmap_add_many(bitmap_.get(), positions.size(),
                            reinterpret_cast<const uint64_t*>(positions.data()));
  roaring64_bitmap_run_optimize(bitmap_.get());
}

RowSet::RowSet(const RowSet& other) : RowSet(roaring64_bitmap_copy(other.bitmap_.get())) {}

Result<RowSet> RowSet::Deserialize(std::string_view bytes) {
  roaring64_bitmap_t* parsed =
      roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size());
  if (parsed == nullptr) return Error(ErrorCode::kCorruptTable, "its bitmap cannot be read");
  RowSet rows(parsed);
  const char* reason = nullptr;
  if (!roaring64_bitmap_internal_validate(parsed, &reason))
    return MakeError(ErrorCode::kCorruptTable, reason);
  return rows;
}

std::string RowSet::Serialize() const {
  const RowSet compact(*this);
  roaring64_bitmap_run_optimize(compact.bitmap_.get());
  std::string bytes(roaring64_bitmap_portable_size_in_bytes(compact.bitmap_.get()), '\0');
  roaring64_bitmap_portable_serialize(compact.bitmap_.get(), bytes.data());
  return bytes;
}

int64_t RowSet::size() const {
  return static_cast<int64_t>(roaring64_bitmap_get_cardinality(bitmap_.get()));
}

int64_t RowSet::CountBetween(int64_t begin, int64_t end) const {
  return static_cast<int64_t>(roaring64_bitmap_range_cardinality(bitmap_.get(), begin, end));
}

bool RowSet::Contains(int64_t position) const {
  return roaring64_bitmap_contains(bitmap_.get(), position);
}

bool RowSet::Intersects(const RowSet& other) const {
  return roaring64_bitmap_intersect(bitmap_.get(), other.bitmap_.get());
}

RowList RowSet::Between(int64_t begin, int64_t end) const {
  std::vector<uint64_t> members(CountBetween(begin, end));
  if (members.empty()) return {};
  const std::unique_ptr<roaring64_iterator_t, void (*)(roaring64_iterator_t*)> cursor(
      roaring64_iterator_create(bitmap_.get()), roaring64_iterator_free);
  roaring64_iterator_move_equalorlarger(cursor.get(), begin);
  roaring64_iterator_read(cursor.get(), members.data(), members.size());
  RowList rows(members.size());
  std::ranges::transform(members, rows.begin(),
                         [=](uint64_t position) { return position - begin; });
  return rows;
}

RowSet RowSet::Complement(int64_t file_rows) const {
  return RowSet(roaring64_bitmap_flip(bitmap_.get(), 0, file_rows));
}

void RowSet::Include(const RowSet& other) {
  roaring64_bitmap_or_inplace(bitmap_.get(), other.bitmap_.get());
}

void RowSet::Exclude(const RowSet& other) {
  roaring64_bitmap_andnot_inplace(bitmap_.get(), other.bitmap_.get());
}

}  // namespace ebro
