#include "base/null_array.h"

#include <arrow/array.h>
#include <arrow/array/util.h>

namespace ebro {
namespace {

constexpr int64_t kMaxSharedNullCount = 1 << 18;
constexpr int64_t kMaxValueBytes = 16;

// Never written, so the kernel backs it with its one page of zeros.
alignas(64) uint8_t shared_zeros[(kMaxSharedNullCount * kMaxValueBytes) + 256];

std::shared_ptr<arrow::ArrayData> MakeNullData(const TypePtr& type, int64_t length) {
  arrow::BufferVector buffers;
  arrow::ArrayDataVector children;
  for (const auto& buffer : type->layout().buffers) {
    const int64_t size_bytes = buffer.kind == arrow::DataTypeLayout::BITMAP
                                   ? (length + 7) / 8
                                   : (length + 1) * std::max<int64_t>(buffer.byte_width, 0);
    buffers.push_back(buffer.kind == arrow::DataTypeLayout::ALWAYS_NULL
                          ? nullptr
                          : std::make_shared<arrow::Buffer>(shared_zeros, size_bytes));
  }
  for (const FieldPtr& field : type->fields())
    children.push_back(MakeNullData(field->type(), type->id() == arrow::Type::STRUCT ? length : 0));
  return arrow::ArrayData::Make(type, length, std::move(buffers), std::move(children), length);
}

}  // namespace

Result<ArrayPtr> MakeNullArray(const TypePtr& type, int64_t length) {
  if (length > kMaxSharedNullCount) return arrow::MakeArrayOfNull(type, length);
  return arrow::MakeArray(MakeNullData(type, length));
}

bool IsSharedNullArray(const arrow::ArrayData& values) {
  return !values.buffers.empty() && values.buffers[0] && values.buffers[0]->data() == shared_zeros;
}

}  // namespace ebro
