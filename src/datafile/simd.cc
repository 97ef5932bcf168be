#include "datafile/simd.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

// Highway compiles this file once for each target. Each more costs build time, so x86 gets two
// beside the portable one. AVX-512 slows the whole scan on Skylake, by more than these loops take.
#define HWY_COMPILE_ALL_ATTAINABLE
#define HWY_BROKEN_EMU128 0
#define HWY_DISABLED_TARGETS                                                                    \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | \
   HWY_ALL_SVE)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "datafile/simd.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ebro::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void UnpackWide(const uint8_t* packed, int width, size_t count, uint32_t* out) {
  const uint64_t mask = (uint64_t{1} << width) - 1;
  for (size_t i = 0; i < count; ++i) {
    uint64_t word = 0;
    std::memcpy(&word, packed + (i * width / 8), sizeof word);
    out[i] = static_cast<uint32_t>((word >> (i * width % 8)) & mask);
  }
}

// Eight values start on a byte. Each four of them are shuffled into lanes and shifted into place,
// which works while a value and its offset in its first byte fit a lane.
void UnpackBits(const uint8_t* packed, int width, size_t count, uint32_t* out) {
  constexpr int kWidestInLane = 25;
  if (width > kWidestInLane) return UnpackWide(packed, width, count, out);
  const hn::FixedTag<uint32_t, 4> lanes;
  const hn::FixedTag<uint8_t, 16> bytes;
  const size_t second_half = width / 2;
  const auto bit_offsets = [&](uint32_t first) HWY_ATTR {
    return hn::Add(hn::Mul(hn::Iota(lanes, 0), hn::Set(lanes, width)), hn::Set(lanes, first));
  };
  const auto shuffle_of = [&](auto offsets) HWY_ATTR {
    return hn::Add(hn::Mul(hn::ShiftRight<3>(offsets), hn::Set(lanes, 0x01010101)),
                   hn::Set(lanes, 0x03020100));
  };
  const auto low = bit_offsets(0);
  const auto high = bit_offsets(width % 2 * 4);
  const auto low_shuffle = shuffle_of(low);
  const auto high_shuffle = shuffle_of(high);
  const auto low_shift = hn::And(low, hn::Set(lanes, 7));
  const auto high_shift = hn::And(high, hn::Set(lanes, 7));
  const auto mask = hn::Set(lanes, (1U << width) - 1);
  for (size_t i = 0; i < count; i += 8, packed += width) {
    const auto first = hn::TableLookupBytes(hn::LoadU(bytes, packed), low_shuffle);
    const auto second = hn::TableLookupBytes(hn::LoadU(bytes, packed + second_half), high_shuffle);
    hn::StoreU(hn::And(hn::Shr(first, low_shift), mask), lanes, out + i);
    hn::StoreU(hn::And(hn::Shr(second, high_shift), mask), lanes, out + i + 4);
  }
}

void MarkAtLeast(std::span<const uint32_t> values, uint32_t level, uint8_t* bitmap) {
  const hn::CappedTag<uint32_t, 16> lanes;
  const auto least = hn::Set(lanes, level);
  for (size_t i = 0; i < values.size(); i += 16, bitmap += 2) {
    uint64_t bits = 0;
    for (size_t lane = 0; lane < 16; lane += hn::Lanes(lanes))
      bits |= hn::BitsFromMask(lanes, hn::Ge(hn::LoadU(lanes, values.data() + i + lane), least))
              << lane;
    std::memcpy(bitmap, &bits, 2);
  }
}

template <typename T>
std::pair<T, T> MinMaxOf(std::span<const T> values) {
  const hn::ScalableTag<T> lanes;
  const auto first = hn::Set(lanes, values[0]);
  auto least = first;
  auto greatest = first;
  auto ordered = hn::Eq(first, first);
  for (size_t i = 0; i < values.size(); i += hn::Lanes(lanes)) {
    const size_t left = values.size() - i;
    const auto next = left >= hn::Lanes(lanes) ? hn::LoadU(lanes, &values[i])
                                               : hn::LoadNOr(first, lanes, &values[i], left);
    least = hn::Min(least, next);
    greatest = hn::Max(greatest, next);
    ordered = hn::And(ordered, hn::Eq(next, next));
  }
  if (!hn::AllTrue(lanes, ordered))
    return {std::numeric_limits<T>::quiet_NaN(), std::numeric_limits<T>::quiet_NaN()};
  return {hn::ReduceMin(lanes, least), hn::ReduceMax(lanes, greatest)};
}

}  // namespace ebro::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ebro::simd {
namespace {

template <typename T>
std::pair<T, T> DispatchMinMax(std::span<const T> values) {
  HWY_EXPORT_T(Table, MinMaxOf<T>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(values);
}

HWY_EXPORT(UnpackBits);
HWY_EXPORT(MarkAtLeast);

}  // namespace

std::vector<int64_t> Targets() { return hwy::SupportedAndGeneratedTargets(); }

void Unpack(const uint8_t* packed, int width, size_t count, uint32_t* out) {
  HWY_DYNAMIC_DISPATCH(UnpackBits)(packed, width, count, out);
}

void AtLeast(std::span<const uint32_t> values, uint32_t level, uint8_t* bitmap) {
  HWY_DYNAMIC_DISPATCH(MarkAtLeast)(values, level, bitmap);
}

std::pair<uint32_t, uint32_t> MinMax(std::span<const uint32_t> values) {
  return DispatchMinMax(values);
}
std::pair<int32_t, int32_t> MinMax(std::span<const int32_t> values) {
  return DispatchMinMax(values);
}
std::pair<int64_t, int64_t> MinMax(std::span<const int64_t> values) {
  return DispatchMinMax(values);
}
std::pair<float, float> MinMax(std::span<const float> values) { return DispatchMinMax(values); }
std::pair<double, double> MinMax(std::span<const double> values) { return DispatchMinMax(values); }

}  // namespace ebro::simd
#endif
