#include <algorithm>
#include <bit>

#include <arrow/array.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "datafile/bit_packing.h"
#include "datafile/chunk_reader.h"
#include "datafile/simd.h"

namespace ebro {
namespace {

namespace bit_util = arrow::bit_util;
using arrow::internal::CountSetBits;

/// Turns the definition levels of pages into one validity bitmap, and rows into picks.
class Validity {
 public:
  Validity(int64_t rows, int most_level) : rows_(rows), most_level_(most_level) {}

  int64_t nulls() const { return nulls_; }
  BufferPtr Finish() { return nulls_ > 0 ? bits_.Finish() : nullptr; }

  /// Overwrites the list or the gaps of `rows`.
  Result<Picks> Append(Bytes levels, const PageRows& rows) {
    const auto count = static_cast<int64_t>(rows.picks().count());
    const int64_t first = std::exchange(done_, done_ + count);
    if (most_level_ > 0) ARROW_RETURN_NOT_OK(DecodeLevels(levels, rows.end));
    if (most_level_ == 0 || CountSetBits(page_.data(), 0, rows.end) == rows.end) {
      return rows.picks();
    }
    if (bits_.size() == 0) {
      const int64_t size = bit_util::BytesForBits(rows_);
      std::memset(bits_.Extend(size), 0xFF, size);
    }
    const Picks picks = rows.list.empty() ? PickRange(rows, first) : PickList(rows.list, first);
    nulls_ += count - static_cast<int64_t>(picks.count());
    return picks;
  }

 private:
  Status DecodeLevels(Bytes levels, int64_t count) {
    uint8_t* bits = page_.Reset(bit_util::BytesForBits(count));
    if (most_level_ == 1) return DecodeHybridBits(levels, count, bits);
    auto* decoded = levels_.Reset<uint32_t>(count);
    ARROW_RETURN_NOT_OK(DecodeHybrid(levels, std::bit_width(most_level_), count, decoded));
    simd::AtLeast({decoded, static_cast<size_t>(count)}, most_level_, bits);
    return Status::OK();
  }

  Picks PickRange(const PageRows& rows, int64_t first) {
    rows.picks().CopyBits(page_.data(), bits_.data(), first);
    return {static_cast<size_t>(CountSetBits(page_.data(), 0, rows.begin)),
            static_cast<size_t>(CountSetBits(page_.data(), 0, rows.end)),
            {},
            ToValues(rows.gaps, page_.as<uint64_t>(), [](bool) {})};
  }

  Picks PickList(std::span<uint32_t> rows, int64_t first) {
    const auto list = ToValues(rows, page_.as<uint64_t>(), [&](bool valid) {
      bit_util::SetBitTo(bits_.data(), first++, valid);
    });
    return {0, list.empty() ? 0 : size_t{list.back()} + 1, list};
  }

  int64_t rows_;
  uint32_t most_level_;
  int64_t done_ = 0;
  int64_t nulls_ = 0;
  ByteBuffer bits_;  // Allocated at the first null.
  ByteBuffer page_;
  ByteBuffer levels_;
};

class FlatReader final : public ColumnReader {
 public:
  explicit FlatReader(std::unique_ptr<ChunkReader> chunk) : chunk_(std::move(chunk)) {}

  Result<ArrayPtr> Read(const RowSelection& selection, StringLayout layout) override {
    Validity validity(selection.size(), chunk_->column().max_definition_level());
    ARROW_ASSIGN_OR_RAISE(
        const auto values,
        chunk_->Read(selection, layout, [&](const Page& page, const PageRows& rows) {
          return validity.Append(page.definition_levels, rows);
        }));
    return values->Finish(validity.Finish(), validity.nulls());
  }

  Status Locate(std::span<const RowSelection> selections, ByteRanges& ranges) override {
    return chunk_->Locate(selections, ranges);
  }

  Result<double> BytesPerRow() override { return chunk_->BytesPerRow(); }
  Result<std::vector<int64_t>> PageStarts() override { return chunk_->PageStarts(); }

 private:
  std::unique_ptr<ChunkReader> chunk_;
};

}  // namespace

std::unique_ptr<ColumnReader> MakeFlatReader(const FilePtr& file, int row_group,
                                             const FileField& field) {
  auto chunk = ChunkReader::Make(file, row_group, field);
  return chunk ? std::make_unique<FlatReader>(std::move(chunk)) : nullptr;
}

}  // namespace ebro
