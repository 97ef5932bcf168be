#include "sort/curve.h"

#include <algorithm>

#include <arrow/array.h>

namespace ebro {
namespace {

using Coordinates = std::vector<std::vector<uint16_t>>;

/// Changes coordinates so that interleaving their bits gives the place on a Hilbert curve, by the
/// method of J. Skilling, "Programming the Hilbert curve" (2004).
void TurnToHilbert(Coordinates& axes, int bits) {
  const size_t rows = axes[0].size();
  uint16_t* first = axes[0].data();
  for (int bit = bits - 1; bit > 0; --bit) {
    const auto lower = static_cast<uint16_t>((1 << bit) - 1);
    for (std::vector<uint16_t>& axis : axes) {
      uint16_t* other = axis.data();
#pragma omp simd
      for (size_t row = 0; row < rows; ++row) {
        const auto reflects = static_cast<uint16_t>(-((other[row] >> bit) & 1));
        const auto swapped = static_cast<uint16_t>((first[row] ^ other[row]) & lower & ~reflects);
        other[row] ^= swapped;
        first[row] ^= swapped | (lower & reflects);
      }
    }
  }
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = 1; i < axes.size(); ++i) axes[i][row] ^= axes[i - 1][row];
    uint16_t parity = axes.back()[row] >> 1;
    for (const int shift : {1, 2, 4, 8}) parity ^= parity >> shift;
    for (std::vector<uint16_t>& axis : axes) axis[row] ^= parity;
  }
}

/// As `std::lower_bound`, but with no branch for the processor to guess wrong.
size_t CountBelow(const std::vector<uint64_t>& sorted, uint64_t value) {
  if (sorted.empty()) return 0;
  size_t first = 0;
  for (size_t count = sorted.size(); count > 1; count -= count / 2)
    first += static_cast<size_t>(sorted[first + (count / 2) - 1] < value) * (count / 2);
  return first + (sorted[first] < value ? 1 : 0);
}

}  // namespace

Curve::Axis::Axis(const ArrayPtr& sample, int bits) {
  const auto encoded = OrderedBytes({sample}, sample->length());
  std::vector<std::string_view> keys;
  for (const auto key : *encoded) keys.push_back(key.value_or(""));
  std::ranges::sort(keys);
  const size_t step = (keys.size() >> bits) + 1;
  for (size_t begin = 0; begin < keys.size();) {
    const std::string_view last = keys[std::min(begin + step, keys.size()) - 1];
    const size_t end = std::ranges::upper_bound(keys, last) - keys.begin();
    // A frequent value sits in the middle of the ranks that its rows span.
    ranks_.push_back(static_cast<uint16_t>(((begin + end) << bits) / (2 * keys.size())));
    heads_.push_back(HeadOf(ends_.emplace_back(last)));
    begin = end;
  }
  ranks_.push_back((1 << bits) - 1);
}

Curve::Ranks Curve::Axis::RanksOf(const ArrayPtr& values) const {
  const auto keys = OrderedBytes({values}, values->length());
  Ranks ranks(keys->length());
  for (int64_t row = 0; row < keys->length(); ++row) {
    const std::string_view key = keys->GetView(row);
    const uint64_t head = HeadOf(key);
    size_t range = CountBelow(heads_, head);
    if (range < heads_.size() && heads_[range] == head) {
      const auto end = ends_.begin() + static_cast<int64_t>(CountBelow(heads_, head + 1));
      range =
          std::lower_bound(ends_.begin() + static_cast<int64_t>(range), end, key) - ends_.begin();
    }
    ranks[row] = ranks_[range];
  }
  return ranks;
}

Curve::Curve(Kind kind, const arrow::ArrayVector& sample)
    : kind_(kind), bits_(std::min<int>(10, 64 / static_cast<int>(sample.size()))) {
  for (const ArrayPtr& values : sample) axes_.emplace_back(values, bits_);
}

std::vector<uint64_t> Curve::Positions(const arrow::ArrayVector& columns, int64_t rows) const {
  Coordinates coordinates;
  for (size_t i = 0; i < axes_.size(); ++i) coordinates.push_back(axes_[i].RanksOf(columns[i]));
  if (kind_ == Kind::kHilbert) TurnToHilbert(coordinates, bits_);

  std::vector<uint64_t> spread(1 << bits_);  // A rank, with room between its bits for the others'.
  for (size_t rank = 1; rank < spread.size(); ++rank)
    spread[rank] = (spread[rank >> 1] << axes_.size()) | (rank & 1);
  std::vector<uint64_t> positions(rows);
  for (const Ranks& axis : coordinates) {
    for (int64_t row = 0; row < rows; ++row)
      positions[row] = (positions[row] << 1) | spread[axis[row]];
  }
  return positions;
}

}  // namespace ebro
