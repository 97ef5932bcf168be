#include "base/array_size.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

namespace ebro {
namespace {

using arrow::ArrayData;
using arrow::Type;

/// Offsets and indices that are out of bounds count as nothing. Validation reports them later.
int64_t GetClampedBytes(const ArrayData& values, int64_t begin, int64_t length) {
  begin = std::clamp<int64_t>(begin, 0, values.length);
  return GetDecodedBytes(values, begin, std::clamp<int64_t>(length, 0, values.length - begin));
}

template <typename Offset>
int64_t GetOffsetLayoutBytes(const ArrayData& values, int64_t offset, int64_t length) {
  const Offset* offsets = values.GetValues<Offset>(1) + offset;
  const int64_t begin = std::max<int64_t>(0, offsets[0]);
  const int64_t size = std::max<int64_t>(begin, offsets[length]) - begin;
  return (length * 4) + (values.child_data.empty()
                             ? std::min(size, values.buffers[2] ? values.buffers[2]->size() : 0)
                             : GetClampedBytes(*values.child_data[0], begin, size));
}

template <typename GetRowBytes>
int64_t SumValidRows(const ArrayData& values, int64_t offset, int64_t length, int64_t null_bytes,
                     GetRowBytes get_row_bytes) {
  const uint8_t* validity = values.GetValues<uint8_t>(0, 0);
  int64_t size_bytes = 0;
  for (int64_t row = offset; row < offset + length; ++row) {
    const bool is_valid =
        validity == nullptr || arrow::bit_util::GetBit(validity, values.offset + row);
    size_bytes += is_valid ? get_row_bytes(row) : null_bytes;
  }
  return size_bytes;
}

template <typename Offset>
int64_t GetListViewBytes(const ArrayData& values, int64_t offset, int64_t length) {
  return SumValidRows(values, offset, length, 4, [&](int64_t row) {
    return 4 + GetClampedBytes(*values.child_data[0], values.GetValues<Offset>(1)[row],
                               values.GetValues<Offset>(2)[row]);
  });
}

template <typename Index>
int64_t GetDictionaryBytes(const ArrayData& values, int64_t offset, int64_t length) {
  const ArrayData& entries = *values.dictionary;
  const int64_t min_row_bytes = GetMinRowBytes(*entries.type);
  if (is_primitive(entries.type->id()) || entries.length == 0) return length * min_row_bytes;
  const Index* indices = values.GetValues<Index>(1);
  // Each entry is measured once, unless there are more of them than rows.
  std::vector<int64_t> entry_bytes(entries.length <= length ? entries.length : 0);
  for (size_t i = 0; i < entry_bytes.size(); ++i) entry_bytes[i] = GetDecodedBytes(entries, i, 1);
  return SumValidRows(values, offset, length, min_row_bytes, [&](int64_t row) {
    const Index index = indices[row];
    return index < entry_bytes.size() ? entry_bytes[index] : GetClampedBytes(entries, index, 1);
  });
}

template <typename RunEnd>
int64_t GetRunBytes(const ArrayData& values, int64_t offset, int64_t length) {
  const std::span ends(values.child_data[0]->GetValues<RunEnd>(1), values.child_data[0]->length);
  int64_t row = values.offset + offset;
  const int64_t end_row = row + length;
  int64_t size_bytes = 0;
  for (auto run = std::ranges::upper_bound(ends, row); run != ends.end() && row < end_row; ++run) {
    const int64_t run_end = std::clamp<int64_t>(*run, row, end_row);
    size_bytes += (run_end - row) * GetClampedBytes(*values.child_data[1], run - ends.begin(), 1);
    row = run_end;
  }
  return size_bytes;
}

/// Calls `visit` with a value of the unsigned type that is as wide as the integer `type`.
template <typename Visit>
int64_t VisitIntegerWidth(const arrow::DataType& type, Visit visit) {
  const int width = type.byte_width();
  if (width <= 2) return width == 1 ? visit(uint8_t{}) : visit(uint16_t{});
  return width == 4 ? visit(uint32_t{}) : visit(uint64_t{});
}

int64_t GetValueBytes(const ArrayData& values, const arrow::DataType& type, int64_t offset,
                      int64_t length) {
  switch (type.id()) {
    case Type::EXTENSION:
      return GetValueBytes(values, *As<arrow::ExtensionType>(type).storage_type(), offset, length);
    case Type::STRING:
    case Type::BINARY:
    case Type::LIST:
    case Type::MAP:
      return GetOffsetLayoutBytes<int32_t>(values, offset, length);
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY:
    case Type::LARGE_LIST:
      return GetOffsetLayoutBytes<int64_t>(values, offset, length);
    case Type::STRING_VIEW:
    case Type::BINARY_VIEW:
      return SumValidRows(values, offset, length, 4,
                          [views = values.GetValues<arrow::BinaryViewType::c_type>(1)](
                              int64_t row) { return int64_t{4} + std::max(views[row].size(), 0); });
    case Type::LIST_VIEW:
      return GetListViewBytes<int32_t>(values, offset, length);
    case Type::LARGE_LIST_VIEW:
      return GetListViewBytes<int64_t>(values, offset, length);
    case Type::FIXED_SIZE_LIST: {
      const int64_t size = As<arrow::FixedSizeListType>(type).list_size();
      return (length * 4) +
             GetClampedBytes(*values.child_data[0], (values.offset + offset) * size, length * size);
    }
    case Type::DICTIONARY:
      return VisitIntegerWidth(*As<arrow::DictionaryType>(type).index_type(), [&]<typename T>(T) {
        return GetDictionaryBytes<T>(values, offset, length);
      });
    case Type::RUN_END_ENCODED:
      return VisitIntegerWidth(*type.field(0)->type(), [&]<typename T>(T) {
        return GetRunBytes<std::make_signed_t<T>>(values, offset, length);
      });
    default: {
      int64_t size_bytes = length * std::max(type.bit_width(), 0) / 8;
      for (const auto& child : values.child_data)
        size_bytes += GetClampedBytes(*child, values.offset + offset, length);
      return size_bytes;
    }
  }
}

}  // namespace

int64_t GetDecodedBytes(const ArrayData& values, int64_t offset, int64_t length) {
  if (length == 0) return 0;
  return (values.MayHaveNulls() ? length / 8 : 0) +
         GetValueBytes(values, *values.type, offset, length);
}

int64_t GetDecodedBytes(const arrow::RecordBatch& batch, int64_t offset, int64_t length) {
  int64_t size_bytes = 0;
  for (const auto& column : batch.column_data())
    size_bytes += GetDecodedBytes(*column, offset, length);
  return size_bytes;
}

int64_t GetDecodedBytes(const arrow::Array& values) {
  return GetDecodedBytes(*values.data(), 0, values.length());
}

int64_t GetMinRowBytes(const arrow::DataType& type) {
  if (type.id() != Type::STRUCT) return type.bit_width() < 0 ? 4 : (type.bit_width() + 7) / 8;
  int64_t size_bytes = 0;
  for (const FieldPtr& field : type.fields()) size_bytes += GetMinRowBytes(*field->type());
  return size_bytes;
}

int64_t CountRowsInBytes(const arrow::RecordBatch& batch, int64_t offset, int64_t target_bytes) {
  int64_t row_count = batch.num_rows() - offset;
  for (int64_t max_bytes = target_bytes; row_count > 1; max_bytes = 2 * target_bytes) {
    const int64_t size_bytes = GetDecodedBytes(batch, offset, row_count);
    if (size_bytes <= max_bytes) break;
    row_count = std::max<int64_t>(1, row_count * target_bytes / size_bytes);
  }
  return row_count;
}

int64_t SizeOf(const arrow::RecordBatch& batch) {
  return GetDecodedBytes(batch, 0, batch.num_rows());
}

int64_t SizeOf(const arrow::ChunkedArray& column) {
  int64_t size_bytes = 0;
  for (const ArrayPtr& chunk : column.chunks()) size_bytes += GetDecodedBytes(*chunk);
  return size_bytes;
}

}  // namespace ebro
