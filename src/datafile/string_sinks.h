#pragma once

#include <memory>

#include "datafile/value_sinks.h"

namespace ebro {

/// `type` is utf8 or binary.
std::unique_ptr<ValueSink> MakeOffsetSink(TypePtr type, Expected expected);

/// Strings point into the pages, so nothing is copied. Suits only picks without a list: a few
/// rows would keep whole pages alive.
std::unique_ptr<ValueSink> MakeViewSink(const TypePtr& type, Expected expected);

/// Calls `visit(position, bytes)` for `count` PLAIN byte arrays, and takes them off the front of
/// `encoded`. False if they end early.
template <typename Visit>
bool ConsumeByteArrays(Bytes& encoded, size_t count, Visit visit) {
  const uint8_t* next = encoded.data();
  const uint8_t* const end = next + encoded.size();
  for (size_t position = 0; position < count; ++position) {
    const size_t length = Load<uint32_t>(next);
    if (length + 4 > static_cast<size_t>(end - next)) [[unlikely]]
      return false;
    visit(position, Bytes(next + 4, length));
    next += length + 4;
  }
  encoded = {next, end};
  return true;
}

}  // namespace ebro
