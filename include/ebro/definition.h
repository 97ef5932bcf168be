#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ebro/export.h"

namespace EBRO_EXPORT ebro {

using Properties = std::map<std::string, std::string>;

/// What a client must support to read or write a table.
struct Protocol {
  int min_reader_version = 1;
  int min_writer_version = 2;
  std::vector<std::string> reader_features;  ///< Listed from reader version 3.
  std::vector<std::string> writer_features;  ///< Listed from writer version 7.

  bool operator==(const Protocol&) const = default;
};

/// A table's identity and definition.
struct Metadata {
  std::string id;
  std::optional<std::string> name;
  std::optional<std::string> description;
  std::string schema_json;  ///< In the protocol's serialisation.
  std::vector<std::string> partition_columns;
  Properties properties;
  std::optional<int64_t> created_time_ms;

  bool operator==(const Metadata&) const = default;
};

}  // namespace EBRO_EXPORT ebro
