#include "base/arrays.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/initialize.h>
#include <arrow/record_batch.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/bitmap_reader.h>

#include "base/array_size.h"
#include "base/batch_budget.h"
#include "base/byte_buffer.h"
#include "base/datetime.h"

namespace ebro {
namespace {

RowList SetBits(const uint8_t* bitmap, int64_t offset, int64_t length) {
  RowList rows(arrow::internal::CountSetBits(bitmap, offset, length));
  uint32_t* out = rows.data();
  arrow::internal::BitmapUInt64Reader words(bitmap, offset, length);
  for (uint32_t base = 0; words.position() < length; base += 64) {
    for (uint64_t word = words.NextWord(); word != 0; word &= word - 1) {
      *out++ = base + std::countr_zero(word);
    }
  }
  return rows;
}

/// The validity bitmap as it would be at offset zero.
Result<BufferPtr> ValidityOf(const arrow::Array& values) {
  if (values.null_count() == 0) return nullptr;
  if (values.offset() == 0) return values.null_bitmap();
  return arrow::internal::CopyBitmap(arrow::default_memory_pool(), values.null_bitmap_data(),
                                     values.offset(), values.length());
}

std::shared_ptr<arrow::ArrayData> RelabelData(const arrow::ArrayData& original, TypePtr type) {
  auto data = original.Copy();
  for (int i = 0; i < type->num_fields(); ++i)
    data->child_data[i] = RelabelData(*data->child_data[i], type->field(i)->type());
  data->type = std::move(type);
  return data;
}

}  // namespace

Status EnsureComputeFunctions() {
  static const Status status = arrow::compute::Initialize();
  return status;
}

Result<BatchPtr> TakeRows(const arrow::RecordBatch& batch, std::span<const uint32_t> rows) {
  arrow::ArrayVector columns = batch.columns();
  for (ArrayPtr& column : columns) {
    ARROW_ASSIGN_OR_RAISE(column, TakeRows(column, rows));
    ARROW_RETURN_NOT_OK(ChargeBatchBytes(GetDecodedBytes(*column)));
  }
  return arrow::RecordBatch::Make(batch.schema(), std::ssize(rows), std::move(columns));
}

BatchPtr BatchOf(arrow::ArrayVector columns, int64_t rows) {
  arrow::FieldVector fields;
  for (const ArrayPtr& values : columns) fields.push_back(arrow::field("", values->type()));
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(columns));
}

RowList AllRows(int64_t count) {
  RowList rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

RowList OtherRows(const RowList& rows, int64_t count) {
  RowList others(count - rows.size());
  uint32_t* out = others.data();
  uint32_t next = 0;
  for (const uint32_t row : rows) {
    while (next < row) *out++ = next++;
    ++next;
  }
  std::iota(out, others.data() + others.size(), next);
  return others;
}

GroupOrder SortByGroup(std::span<const uint32_t> group_ids, size_t group_count) {
  RowList next(group_count + 1);
  for (const uint32_t id : group_ids) ++next[id + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  GroupOrder order{RowList(group_ids.size()), next};
  for (uint32_t row = 0; row < group_ids.size(); ++row) order.rows[next[group_ids[row]]++] = row;
  return order;
}

RowList TrueRows(const arrow::Array& mask) {
  if (mask.length() == 0) return {};
  RowList rows = SetBits(mask.data()->buffers[1]->data(), mask.offset(), mask.length());
  if (mask.null_count() > 0) std::erase_if(rows, [&](uint32_t row) { return mask.IsNull(row); });
  return rows;
}

Result<ArrayPtr> MaskOf(const RowList& rows, int64_t length) {
  ARROW_ASSIGN_OR_RAISE(const BufferPtr bits, arrow::AllocateEmptyBitmap(length));
  for (const uint32_t row : rows) arrow::bit_util::SetBit(bits->mutable_data(), row);
  return std::make_shared<arrow::BooleanArray>(length, bits);
}

RowList ValidRows(const arrow::Array& values) {
  if (values.null_count() == values.length()) return {};
  if (values.null_count() > 0) {
    return SetBits(values.null_bitmap_data(), values.offset(), values.length());
  }
  return AllRows(values.length());
}

Result<ArrayPtr> Join(const arrow::ArrayVector& pieces) {
  if (pieces.size() == 1) return pieces.front();
  const auto follows = [](const ArrayPtr& a, const ArrayPtr& b) {
    return a->data()->child_data.empty() && !a->data()->dictionary &&
           a->data()->buffers == b->data()->buffers && a->offset() + a->length() == b->offset();
  };
  if (pieces.empty() || std::ranges::adjacent_find(pieces, std::not_fn(follows)) != pieces.end())
    return arrow::Concatenate(pieces);
  // They were cut from one array, so nothing needs to be copied.
  const auto whole = pieces.front()->data()->Copy();
  whole->length = pieces.back()->offset() + pieces.back()->length() - whole->offset;
  whole->null_count = 0;
  for (const ArrayPtr& piece : pieces) whole->null_count += piece->null_count();
  return arrow::MakeArray(whole);
}

Result<ArrayPtr> Repeat(const ArrayPtr& values, int64_t row, int64_t length) {
  ARROW_RETURN_NOT_OK(CheckBatchBytes(length * GetDecodedBytes(*values->data(), row, 1)));
  ARROW_ASSIGN_OR_RAISE(auto value, values->GetScalar(row));
  return arrow::MakeArrayFromScalar(*value, length);
}

ArrayPtr Relabel(const arrow::Array& values, TypePtr type) {
  return arrow::MakeArray(RelabelData(*values.data(), std::move(type)));
}

Result<ArrayPtr> Descend(ArrayPtr values, std::span<const int> path) {
  for (const int child : path) {
    ARROW_ASSIGN_OR_RAISE(values, As<arrow::StructArray>(*values).GetFlattenedField(child));
  }
  return values;
}

Result<arrow::ArrayVector> ValuesAt(const arrow::RecordBatch& rows,
                                    std::span<const ColumnPath> paths) {
  arrow::ArrayVector columns;
  for (const ColumnPath& path : paths) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                          Descend(rows.column(path[0]), std::span(path).subspan(1)));
  }
  return columns;
}

ArrayPtr ElementsOf(const arrow::ListArray& lists) {
  if (lists.length() == 0) return lists.values()->Slice(0, 0);
  const int32_t first = lists.value_offset(0);
  return lists.values()->Slice(first, lists.value_offset(lists.length()) - first);
}

Result<ArrayPtr> WithChildren(const arrow::Array& shape, const TypePtr& type,
                              const arrow::ArrayVector& children) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, ValidityOf(shape));
  return std::make_shared<arrow::StructArray>(type, shape.length(), children, std::move(validity),
                                              shape.null_count());
}

Result<std::shared_ptr<arrow::ArrayData>> WithoutKeyBitmaps(const arrow::ArrayData& entries) {
  auto copy = entries.Copy();
  const auto keys = copy->child_data[0] = copy->child_data[0]->Copy();
  for (const auto& data : {copy, keys}) {
    if (data->GetNullCount() > 0) return Status::Invalid("a map has a null key");
    data->buffers[0] = nullptr;
  }
  return copy;
}

Result<ArrayPtr> WithElements(const arrow::ListArray& shape, TypePtr type,
                              const ArrayPtr& elements) {
  if (shape.length() == 0) return arrow::MakeEmptyArray(std::move(type));
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, ValidityOf(shape));
  ARROW_ASSIGN_OR_RAISE(BufferPtr offsets, arrow::AllocateBuffer((shape.length() + 1) * 4));
  const int32_t* original = shape.raw_value_offsets();
  std::transform(original, original + shape.length() + 1, offsets->mutable_data_as<int32_t>(),
                 [first = original[0]](int32_t offset) { return offset - first; });
  auto children = elements->data();
  if (type->id() == arrow::Type::MAP) {
    ARROW_ASSIGN_OR_RAISE(children, WithoutKeyBitmaps(*children));
  }
  return arrow::MakeArray(arrow::ArrayData::Make(std::move(type), shape.length(),
                                                 {std::move(validity), std::move(offsets)},
                                                 {std::move(children)}, shape.null_count()));
}

bool HasNanoseconds(const arrow::DataType& type) {
  return type.id() == arrow::Type::TIMESTAMP &&
         As<arrow::TimestampType>(type).unit() == arrow::TimeUnit::NANO;
}

ArrayPtr NanosToMicros(const arrow::Array& nanos, const TypePtr& type) {
  const int64_t end = nanos.offset() + nanos.length();
  const auto* from = nanos.data()->GetValues<int64_t>(1, 0);
  ByteBuffer micros;
  std::transform(from, from + end, micros.Extend<int64_t>(end),
                 [](int64_t value) { return FloorDiv(value, 1000); });
  return arrow::MakeArray(arrow::ArrayData::Make(type, nanos.length(),
                                                 {nanos.null_bitmap(), micros.Finish()},
                                                 nanos.null_count(), nanos.offset()));
}

}  // namespace ebro
