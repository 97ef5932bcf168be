#pragma once

#include <algorithm>
#include <new>

#include <simdjson.h>

namespace ebro {

/// Readies a parser for so many bytes, or throws `std::bad_alloc`. Left to itself, simdjson does
/// not check that it got its buffer for strings, and writes to null.
inline void MakeRoom(simdjson::ondemand::parser& parser, size_t bytes) {
  bytes = std::clamp<size_t>(bytes, 64, parser.max_capacity() - 1);
  if (parser.capacity() >= bytes) return;
  // A request for less changes the capacity only if that buffer is missing.
  if (parser.allocate(bytes + 1) == simdjson::SUCCESS &&
      parser.allocate(bytes) == simdjson::SUCCESS && parser.capacity() > bytes)
    return;
  parser = simdjson::ondemand::parser();
  throw std::bad_alloc();
}

}  // namespace ebro
