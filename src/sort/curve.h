#pragma once

#include <string>

#include "sort/ordered_bytes.h"

namespace ebro {

/// A path through the space of several columns, along which rows that are close in all of them lie
/// close together. Immutable.
class Curve {
 public:
  enum class Kind : uint8_t { kZOrder, kHilbert };

  static constexpr size_t kMostColumns = 16;

  /// The sample has some values of each column. By their ranks in it, every column counts the
  /// same, whatever its type and however its values are spread.
  Curve(Kind kind, const arrow::ArrayVector& sample);

  /// How far along it each row is.
  std::vector<uint64_t> Positions(const arrow::ArrayVector& columns, int64_t rows) const;

 private:
  using Ranks = std::vector<uint16_t>;

  /// Cuts a column into ranges of about as many rows each.
  class Axis {
   public:
    Axis(const ArrayPtr& sample, int bits);
    Ranks RanksOf(const ArrayPtr& values) const;

   private:
    std::vector<std::string> ends_;  // The greatest key of each range but the last.
    std::vector<uint64_t> heads_;
    Ranks ranks_;
  };

  Kind kind_;
  int bits_;
  std::vector<Axis> axes_;
};

}  // namespace ebro
