#pragma once

#include <algorithm>

#include <parquet/properties.h>

namespace ebro {

/// For parsing so many bytes. Thrift makes room for all that a list or a string claims, before it
/// reads any of it.
inline parquet::ReaderProperties ThriftLimits(int64_t bytes) {
  parquet::ReaderProperties properties;
  const auto most = static_cast<int32_t>(std::clamp<int64_t>(bytes, 1, INT32_MAX));
  properties.set_thrift_container_size_limit(
      std::min(most, properties.thrift_container_size_limit()));
  properties.set_thrift_string_size_limit(most);
  return properties;
}

}  // namespace ebro
