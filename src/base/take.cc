// `TakeRows`. Arrow takes strings and lists row by row through builders, at several times the cost.

#include <arrow/array.h>
#include <arrow/compute/api_vector.h>

#include "base/array_size.h"
#include "base/arrays.h"
#include "base/batch_budget.h"
#include "base/byte_buffer.h"

namespace ebro {
namespace {

using arrow::Type;
using Rows = std::span<const uint32_t>;

BufferPtr TakeBits(const uint8_t* bitmap, int64_t offset, Rows rows) {
  ByteBuffer taken;
  for (size_t first = 0; first < rows.size(); first += 64) {
    uint64_t word = 0;
    for (size_t i = first; i < std::min(first + 64, rows.size()); ++i)
      word |= uint64_t{arrow::bit_util::GetBit(bitmap, offset + rows[i])} << (i - first);
    taken.AppendValue(word);
  }
  return taken.Finish();
}

/// Adds them as a buffer.
Result<std::span<const int32_t>> TakeOffsets(const int32_t* from, Rows rows, int64_t element_bytes,
                                             arrow::ArrayData& taken) {
  ByteBuffer buffer;
  const std::span offsets(buffer.Extend<int32_t>(rows.size() + 1), rows.size() + 1);
  int64_t count = offsets[0] = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    count += from[rows[i] + 1] - from[rows[i]];
    offsets[i + 1] = static_cast<int32_t>(count);
  }
  if (count > INT32_MAX) return Status::CapacityError("more than 2 GiB of one column in one batch");
  ARROW_RETURN_NOT_OK(CheckBatchBytes(count * element_bytes));
  taken.buffers.push_back(buffer.Finish());
  return offsets;
}

Status TakeStrings(const arrow::BinaryArray& strings, Rows rows, arrow::ArrayData& taken) {
  const int32_t* from = strings.raw_value_offsets();
  ARROW_ASSIGN_OR_RAISE(const auto offsets, TakeOffsets(from, rows, 1, taken));
  ByteBuffer bytes;
  uint8_t* to = bytes.Extend(offsets.back());
  const uint8_t* source = strings.raw_data();
  const uint8_t* const end = source + from[strings.length()];
  for (size_t i = 0; i < rows.size(); ++i)
    CopyString(source + from[rows[i]], offsets[i + 1] - offsets[i], end, to + offsets[i]);
  taken.buffers.push_back(bytes.Finish());
  return Status::OK();
}

Status TakeChild(const ArrayPtr& child, Rows rows, arrow::ArrayData& taken) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, TakeRows(child, rows));
  taken.child_data.push_back(values->data());
  return Status::OK();
}

Status TakeLists(const arrow::ListArray& lists, Rows rows, arrow::ArrayData& taken) {
  const int32_t* from = lists.raw_value_offsets();
  ARROW_ASSIGN_OR_RAISE(
      const auto offsets,
      TakeOffsets(from, rows, sizeof(uint32_t) + GetMinRowBytes(*lists.value_type()), taken));
  ByteBuffer buffer;
  auto* elements = buffer.Extend<uint32_t>(offsets.back());
  // A fixed step needs no branch for a short list, and what it overshoots is overwritten.
  constexpr uint32_t kStep = 8;
  for (size_t i = 0; i < rows.size(); ++i) {
    uint32_t* to = elements + offsets[i];
    uint32_t next = from[rows[i]];
    do {
      for (uint32_t step = 0; step < kStep; ++step) *to++ = next++;
    } while (to < elements + offsets[i + 1]);
  }
  return TakeChild(lists.values(), {elements, static_cast<size_t>(offsets.back())}, taken);
}

}  // namespace

Result<ArrayPtr> TakeRows(const ArrayPtr& values, Rows rows) {
  if (rows.empty()) return arrow::MakeEmptyArray(values->type());
  const Type::type id = values->type_id();
  if (id != Type::BOOL && id != Type::STRUCT && id != Type::LIST && id != Type::MAP &&
      !is_binary_like(id)) {
    const arrow::UInt32Array indices(std::ssize(rows),
                                     arrow::Buffer::Wrap(rows.data(), rows.size()));
    return arrow::compute::Take(*values, indices, arrow::compute::TakeOptions::NoBoundsCheck());
  }
  const auto taken = arrow::ArrayData::Make(values->type(), std::ssize(rows), {nullptr}, 0);
  if (values->null_count() > 0) {
    taken->buffers[0] = TakeBits(values->null_bitmap_data(), values->offset(), rows);
    taken->null_count = arrow::kUnknownNullCount;
    if (taken->GetNullCount() == 0) taken->buffers[0] = nullptr;
  }
  if (id == Type::BOOL) {
    taken->buffers.push_back(TakeBits(values->data()->buffers[1]->data(), values->offset(), rows));
  } else if (id == Type::STRUCT) {
    for (const ArrayPtr& child : As<arrow::StructArray>(*values).fields())
      ARROW_RETURN_NOT_OK(TakeChild(child, rows, *taken));
  } else {
    ARROW_RETURN_NOT_OK(is_binary_like(id)
                            ? TakeStrings(As<arrow::BinaryArray>(*values), rows, *taken)
                            : TakeLists(As<arrow::ListArray>(*values), rows, *taken));
  }
  if (id == Type::MAP)
    ARROW_RETURN_NOT_OK(WithoutKeyBitmaps(*taken->child_data[0]).Value(taken->child_data.data()));
  return arrow::MakeArray(taken);
}

}  // namespace ebro
