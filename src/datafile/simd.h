#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

// Loops that run on the widest vectors that this processor has.
namespace ebro::simd {

/// Highway's targets that are both compiled and possible here, the portable one last.
std::vector<int64_t> Targets();

/// Unpacks `count` values of `width` bits, at most 32. Both pointers need a `ByteBuffer`'s slack.
void Unpack(const uint8_t* packed, int width, size_t count, uint32_t* out);

/// Sets a bit for each value that is at least `level`, and any bits up to the next whole word. Both
/// need a `ByteBuffer`'s slack.
void AtLeast(std::span<const uint32_t> values, uint32_t level, uint8_t* bitmap);

/// The least and greatest of one or more values. For floats, both are NaN if any value is.
std::pair<uint32_t, uint32_t> MinMax(std::span<const uint32_t> values);
std::pair<int32_t, int32_t> MinMax(std::span<const int32_t> values);
std::pair<int64_t, int64_t> MinMax(std::span<const int64_t> values);
std::pair<float, float> MinMax(std::span<const float> values);
std::pair<double, double> MinMax(std::span<const double> values);

}  // namespace ebro::simd
