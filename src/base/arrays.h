#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/error.h"

namespace ebro {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
using BufferPtr = std::shared_ptr<arrow::Buffer>;
using FieldPtr = std::shared_ptr<arrow::Field>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;
using TypePtr = std::shared_ptr<arrow::DataType>;

/// Positions of rows in an array.
using RowList = std::vector<uint32_t>;

/// A field reached through structs: a position in the schema, then one in each struct.
using ColumnPath = std::vector<int>;

/// Views an array or type as the subclass that its type id promises.
template <typename Derived, typename Base>
const Derived& As(const Base& base) {
  return static_cast<const Derived&>(base);
}

/// Registers Arrow's compute functions. Only the first call costs anything.
Status EnsureComputeFunctions();

Result<ArrayPtr> TakeRows(const ArrayPtr& values, std::span<const uint32_t> rows);
/// Charges the result to the current batch budget.
Result<BatchPtr> TakeRows(const arrow::RecordBatch& batch, std::span<const uint32_t> rows);

/// A batch whose columns are known by their positions alone.
BatchPtr BatchOf(arrow::ArrayVector columns, int64_t rows);

/// 0 up to `count`.
RowList AllRows(int64_t count);

/// The rows up to `count` that are not among the ascending `rows`.
RowList OtherRows(const RowList& rows, int64_t count);

struct GroupOrder {
  RowList rows;    // By group, and within each in their own order.
  RowList starts;  // Where each group begins in `rows`, and then the end.
};

/// A counting sort of rows by their group, which is below `group_count`.
GroupOrder SortByGroup(std::span<const uint32_t> group_ids, size_t group_count);

/// The positions at which a Boolean array is true.
RowList TrueRows(const arrow::Array& mask);

/// The Boolean array that is true at just these positions.
Result<ArrayPtr> MaskOf(const RowList& rows, int64_t length);

/// The positions of the non-null values.
RowList ValidRows(const arrow::Array& values);

/// Joins arrays, without copying when there is only one.
Result<ArrayPtr> Join(const arrow::ArrayVector& pieces);

/// Row `row` of `values`, `length` times.
Result<ArrayPtr> Repeat(const ArrayPtr& values, int64_t row, int64_t length);

/// The same buffers under another type of the same layout.
ArrayPtr Relabel(const arrow::Array& values, TypePtr type);

/// Follows `path` down through structs. The result is null wherever a struct on the way is.
Result<ArrayPtr> Descend(ArrayPtr values, std::span<const int> path);

/// `Descend` for each of some paths from a batch's columns.
Result<arrow::ArrayVector> ValuesAt(const arrow::RecordBatch& rows,
                                    std::span<const ColumnPath> paths);

/// The elements that the rows of a list or map array span, whatever its offset.
ArrayPtr ElementsOf(const arrow::ListArray& lists);

/// A struct array with the rows and nulls of `shape`, and new children.
Result<ArrayPtr> WithChildren(const arrow::Array& shape, const TypePtr& type,
                              const arrow::ArrayVector& children);

/// Arrow aborts on a map whose entries or keys have a bitmap and an unknown count of nulls, and its
/// own kernels lose that count.
Result<std::shared_ptr<arrow::ArrayData>> WithoutKeyBitmaps(const arrow::ArrayData& entries);

/// A list or map array with the rows and nulls of `shape`, and a replacement for `ElementsOf` it.
Result<ArrayPtr> WithElements(const arrow::ListArray& shape, TypePtr type,
                              const ArrayPtr& elements);

bool HasNanoseconds(const arrow::DataType& type);

/// Rounds timestamps in nanoseconds down, where Arrow's cast would round towards 1970.
ArrayPtr NanosToMicros(const arrow::Array& nanos, const TypePtr& type);

/// What a batch costs apart from its values, for each column.
inline constexpr int64_t kArrayOverhead = 256;

/// Roughly how much memory the rows of a batch take, even if it is a slice.
int64_t SizeOf(const arrow::RecordBatch& batch);
int64_t SizeOf(const arrow::ChunkedArray& column);

}  // namespace ebro
