#include <arrow/array.h>

#include "base/batch_budget.h"
#include "datafile/levels.h"
#include "datafile/varint.h"

namespace ebro {
namespace {

using arrow::Type;

/// The places that a field has in its array: which are null and, in a list, where each starts.
class Slots {
 public:
  explicit Slots(const FileField& field)
      : info_(field.level_info),
        is_list_(!field.is_leaf() && field.field->type()->id() != Type::STRUCT) {
    validity_.Reserve(0);
  }

  int64_t size() const { return size_; }
  int64_t nulls() const { return nulls_; }

  /// How many slots each child must have.
  int64_t inner_size() const { return is_list_ ? elements_ : size_; }

  /// The levels are those of any leaf within the field. A list's own are of its elements.
  void Append(Levels& levels) {
    const int outer = is_list_ ? 1 : 0;
    const uint64_t* present = levels.Defined(info_.repeated_ancestor_def_level);
    const uint64_t* continues = levels.Repeated(info_.rep_level + 1 - outer);
    const uint64_t* valid = levels.Defined(info_.def_level - outer);
    validity_.Reserve(levels.words() * 8);
    for (size_t i = 0; i < levels.words(); ++i)
      AppendValidity(present[i] & ~continues[i], valid[i]);
    validity_.EndAt(validity_.data() + ((size_ + 7) / 8));
    if (is_list_) AppendOffsets(levels, present, continues);
  }

  BufferPtr FinishValidity() { return nulls_ > 0 ? validity_.Finish() : nullptr; }

  BufferPtr FinishOffsets() {
    offsets_.AppendValue(static_cast<int32_t>(elements_));
    return offsets_.Finish();
  }

 private:
  /// Appends the bits of `valid` at which `slots` is set.
  void AppendValidity(uint64_t slots, uint64_t valid) {
    uint64_t nulls = slots & ~valid;
    uint64_t bits = nulls == slots ? 0 : ~uint64_t{0};
    nulls_ += std::popcount(nulls);
    if (slots == ~uint64_t{0}) {
      bits = valid;
    } else if (bits != 0) {
      for (; nulls != 0; nulls &= nulls - 1)
        bits ^= uint64_t{1} << std::popcount(slots & (nulls - 1) & ~nulls);
    }
    uint8_t* to = validity_.data() + (size_ / 8);
    const int64_t shift = size_ % 8;
    Store(to, (*to & ((1U << shift) - 1)) | (static_cast<unsigned __int128>(bits) << shift));
    size_ += std::popcount(slots);
  }

  void AppendOffsets(Levels& levels, const uint64_t* present, const uint64_t* continues) {
    const uint64_t* filled = levels.Defined(info_.def_level);
    const uint64_t* deeper = levels.Repeated(info_.rep_level + 1);
    auto* out = offsets_.Extend<int32_t>(size_ - (offsets_.size() / sizeof(int32_t)));
    int64_t before = elements_;
    for (size_t i = 0; i < levels.words(); ++i) {
      const uint64_t elements = filled[i] & ~deeper[i];
      for (uint64_t starts = present[i] & ~continues[i]; starts != 0; starts &= starts - 1)
        *out++ = static_cast<int32_t>(before + std::popcount(elements & (starts - 1) & ~starts));
      before += std::popcount(elements);
    }
    elements_ = before;
  }

  parquet::internal::LevelInfo info_;
  bool is_list_;
  int64_t size_ = 0;
  int64_t nulls_ = 0;
  int64_t elements_ = 0;
  ByteBuffer validity_;
  ByteBuffer offsets_;
};

class NestedReader final : public ColumnReader {
 public:
  NestedReader(const FileField& field, std::map<int, std::unique_ptr<ChunkReader>> leaves)
      : field_(field), leaves_(std::move(leaves)) {}

  Result<ArrayPtr> Read(const RowSelection& selection, StringLayout /*layout*/) override {
    ARROW_ASSIGN_OR_RAISE(
        const DataPtr values,
        ReadField(
            field_,
            selection.gaps.empty() ? selection : RowSelection{selection.range, selection.List()},
            {}));
    if (values->length != selection.size()) return CorruptPage("its levels give other rows");
    return arrow::MakeArray(values);
  }

  Status Locate(std::span<const RowSelection> selections, ByteRanges& ranges) override {
    for (const auto& [index, leaf] : leaves_) ARROW_RETURN_NOT_OK(leaf->Locate(selections, ranges));
    return Status::OK();
  }

  Result<double> BytesPerRow() override {
    double sum = sizeof(int32_t);
    for (const auto& [index, leaf] : leaves_) {
      ARROW_ASSIGN_OR_RAISE(const double bytes, leaf->BytesPerRow());
      sum += bytes;
    }
    return sum;
  }

  Result<std::vector<int64_t>> PageStarts() override {
    return leaves_.rbegin()->second->PageStarts();
  }

 private:
  using DataPtr = std::shared_ptr<arrow::ArrayData>;

  /// `waiting` are of the fields around it whose first leaf is also this one's.
  Result<DataPtr> ReadField(const FileField& field, const RowSelection& selection,
                            std::vector<Slots*> waiting) const {
    Slots slots(field);
    waiting.push_back(&slots);
    if (field.is_leaf()) return ReadLeaf(*leaves_.at(field.column_index), selection, waiting);
    arrow::ArrayDataVector children;
    for (const FileField& child : field.children) {
      ARROW_ASSIGN_OR_RAISE(const DataPtr values,
                            ReadField(child, selection, std::exchange(waiting, {})));
      if (slots.inner_size() > INT32_MAX)
        return Status::CapacityError("too many elements in one batch");
      if (values->length != slots.inner_size())
        return CorruptPage("its levels differ from its neighbour's");
      if (!child.field->nullable()) {
        values->buffers[0] = nullptr;
        values->null_count = 0;
      }
      children.push_back(values);
    }
    const TypePtr& type = field.field->type();
    arrow::BufferVector buffers = {slots.FinishValidity()};
    if (type->id() != Type::STRUCT) buffers.push_back(slots.FinishOffsets());
    return arrow::ArrayData::Make(type, slots.size(), std::move(buffers), std::move(children),
                                  slots.nulls());
  }

  static Result<DataPtr> ReadLeaf(ChunkReader& chunk, const RowSelection& selection,
                                  std::span<Slots* const> all) {
    Levels levels(chunk.column());
    const auto pick = [&](const Page& page, const PageRows& rows) -> Result<Picks> {
      ARROW_ASSIGN_OR_RAISE(const Picks picks, levels.Load(page, rows));
      for (Slots* slots : all) slots->Append(levels);
      ARROW_RETURN_NOT_OK(CheckBatchBytes(all.back()->size() * sizeof(int32_t)));  // Nulls too.
      return picks;
    };
    ARROW_ASSIGN_OR_RAISE(const auto sink, chunk.Read(selection, StringLayout::kOffsets, pick));
    return sink->Finish(all.back()->FinishValidity(), all.back()->nulls())->data();
  }

  const FileField& field_;
  std::map<int, std::unique_ptr<ChunkReader>> leaves_;
};

bool CollectChunks(const FilePtr& file, int row_group, const FileField& field,
                   std::map<int, std::unique_ptr<ChunkReader>>& leaves) {
  if (field.is_leaf())
    return (leaves[field.column_index] = ChunkReader::Make(file, row_group, field)) != nullptr;
  const Type::type id = field.field->type()->id();
  return (id == Type::STRUCT || id == Type::LIST || id == Type::MAP) && !field.children.empty() &&
         std::ranges::all_of(field.children, [&](const FileField& child) {
           return CollectChunks(file, row_group, child, leaves);
         });
}

}  // namespace

std::unique_ptr<ColumnReader> MakeNestedReader(const FilePtr& file, int row_group,
                                               const FileField& field) {
  std::map<int, std::unique_ptr<ChunkReader>> leaves;
  if (!CollectChunks(file, row_group, field, leaves)) return nullptr;
  return std::make_unique<NestedReader>(field, std::move(leaves));
}

}  // namespace ebro
