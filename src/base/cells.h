#pragma once

#include <string_view>

#include <arrow/array/array_base.h>

#include "base/arrays.h"

// Comparing and replacing single values of arrays.
namespace ebro {

/// The values of a flat array as their bytes, whatever their type. Equal bytes mean equal values.
class Cells {
 public:
  explicit Cells(ArrayPtr values);

  bool IsNull(int64_t row) const { return has_nulls_ && values_->IsNull(row); }

  /// Has no meaning for a null.
  std::string_view operator[](int64_t row) const {
    if (offsets_ == nullptr) return {bytes_ + (row * width_), width_};
    return {bytes_ + offsets_[row], static_cast<size_t>(offsets_[row + 1] - offsets_[row])};
  }

  /// Two nulls are the same.
  bool Same(int64_t row, const Cells& other, int64_t other_row) const {
    const bool null = IsNull(row);
    return null == other.IsNull(other_row) && (null || (*this)[row] == other[other_row]);
  }

  /// Mixes the hash of each value from `first` on into `hashes`.
  void Hash(int64_t first, std::span<uint64_t> hashes) const;

 private:
  ArrayPtr values_;
  bool has_nulls_;
  std::shared_ptr<std::string> unpacked_;  // A byte for each Boolean.
  const char* bytes_ = nullptr;
  const int32_t* offsets_ = nullptr;
  size_t width_ = 0;
};

/// The rows at which two arrays of one type and length hold the very same value: null is the same
/// as null and NaN as NaN, but 0.0 is not -0.0.
RowList SameRows(const ArrayPtr& a, const ArrayPtr& b);

/// `values`, with those at the ascending `rows` taken from `replacements` in turn.
Result<ArrayPtr> ReplaceRows(const arrow::Array& values, const RowList& rows,
                             const ArrayPtr& replacements);

}  // namespace ebro
