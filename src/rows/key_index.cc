#include "rows/key_index.h"

#include <algorithm>
#include <bit>

#include "expr/bound.h"

namespace ebro {
namespace {

constexpr int64_t kBlockRows = 1024;

Result<std::vector<Cells>> ToCells(const arrow::ArrayVector& keys) {
  std::vector<Cells> cells;
  for (const ArrayPtr& values : keys) {
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum canonical, Canonical(values));
    cells.emplace_back(canonical.make_array());
  }
  return cells;
}

void HashRows(const std::vector<Cells>& keys, int64_t first, std::span<uint64_t> hashes) {
  std::ranges::fill(hashes, 0x243F'6A88'85A3'08D3);
  for (const Cells& column : keys) column.Hash(first, hashes);
}

}  // namespace

Result<RowList> KeyIndex::GetPartitionIds(const arrow::ArrayVector& keys, int64_t row_count,
                                          uint32_t partition_count) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Cells> cells, ToCells(keys));
  std::vector<uint64_t> hashes(row_count);
  HashRows(cells, 0, hashes);
  RowList ids(row_count);
  // The hash is mixed again, or the keys of one partition would share the bits that pick a slot.
  std::ranges::transform(hashes, ids.begin(), [=](uint64_t hash) {
    return (((hash * 0xD6E8'FEB8'6659'FD93) >> 32) * partition_count) >> 32;
  });
  return ids;
}

/// The slot that holds a key, or else the free one that would.
size_t KeyIndex::SlotOf(uint64_t hash, const std::vector<Cells>& keys, int64_t row) const {
  const size_t mask = slots_.size() - 1;
  for (size_t at = (hash >> 32) & mask;; at = (at + 1) & mask) {
    const Slot slot = slots_[at];
    bool same = slot.row != kNone && slot.tag == static_cast<uint32_t>(hash);
    for (size_t i = 0; same && i < keys.size(); ++i) same = keys[i].Same(row, keys_[i], slot.row);
    if (same || slot.row == kNone) return at;
  }
}

Result<KeyIndex> KeyIndex::Make(const arrow::ArrayVector& keys, const RowList& rows) {
  KeyIndex index;
  ARROW_ASSIGN_OR_RAISE(index.keys_, ToCells(keys));
  index.slots_.resize(std::bit_ceil((rows.size() * 2) + 1));
  index.filter_.resize(std::bit_ceil((rows.size() / 4) + 16));
  index.next_.resize(rows.empty() ? 0 : rows.back() + 1, kNone);
  std::vector<uint64_t> hashes(index.next_.size());
  HashRows(index.keys_, 0, hashes);
  for (const uint32_t row : rows) {
    const uint64_t hash = hashes[row];
    Slot& slot = index.slots_[index.SlotOf(hash, index.keys_, row)];
    if (slot.row != kNone) {
      index.next_[row] = std::exchange(index.next_[slot.row], row);
      continue;
    }
    slot = {static_cast<uint32_t>(hash), row};
    index.filter_[index.BitOf(hash) / 64] |= uint64_t{1} << (index.BitOf(hash) % 64);
    index.distinct_.push_back(row);
  }
  return index;
}

Result<KeyIndex::Hits> KeyIndex::Find(const arrow::ArrayVector& keys, int64_t rows) const {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Cells> cells, ToCells(keys));
  Hits hits;
  std::array<uint64_t, kBlockRows> hashes{};
  std::array<uint32_t, kBlockRows> candidates{};
  for (int64_t first = 0; first < rows; first += kBlockRows) {
    const auto count = static_cast<uint32_t>(std::min(kBlockRows, rows - first));
    HashRows(cells, first, {hashes.data(), count});
    size_t found = 0;
    for (uint32_t i = 0; i < count; ++i) {
      const size_t bit = BitOf(hashes[i]);
      candidates[found] = i;
      found += (filter_[bit / 64] >> (bit % 64)) & 1;
    }
    for (const uint32_t i : std::span(candidates).first(found)) {
      const uint32_t source = slots_[SlotOf(hashes[i], cells, first + i)].row;
      if (source == kNone) continue;
      hits.rows.push_back(first + i);
      hits.sources.push_back(source);
    }
  }
  return hits;
}

}  // namespace ebro
