#include "insight/readers.h"

#include <set>

#include "protocol/features.h"

namespace ebro {

std::vector<Health::Reader> CheckReaders(const Protocol& protocol, bool has_outside_files) {
  constexpr const char* kOutside = "absolute paths";
  using Features = std::set<std::string_view>;
  const auto with = [](Features features, Features more) {
    features.merge(more);
    return features;
  };
  // Spark 3.0's are from its documentation. The tests try the others' against the readers.
  const Features polars = {"deletionVectors", "timestampNtz", "variantType", "variantType-preview"};
  const Features sql = with(polars, {"columnMapping", "v2Checkpoint", "vacuumProtocolCheck"});
  const Features duckdb =
      with(sql, {"typeWidening", "typeWidening-preview", "variantShredding-preview"});
  const std::vector<std::pair<const char*, Features>> known = {
      {"Delta Spark 4.4", with(duckdb, {"variantShredding", kOutside})},
      {"Delta Spark 3.0",
       {"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", kOutside}},
      {"DuckDB 1.5", duckdb},
      {"Polars 2.2", polars},
      {"deltalake 1.8 by SQL", with(sql, {kOutside})},
      {"deltalake 1.8 by PyArrow",
       {"timestampNtz", "v2Checkpoint", "variantType", "variantType-preview"}},
  };
  std::vector<Health::Reader> readers;
  for (const auto& [name, features] : known) {
    Health::Reader& reader = readers.emplace_back(Health::Reader{name});
    for (const std::string& feature : FeaturesOf(protocol)) {
      if (IsReaderFeature(feature) && !features.contains(feature)) reader.lacks.push_back(feature);
    }
    if (has_outside_files && !features.contains(kOutside)) reader.lacks.emplace_back(kOutside);
  }
  return readers;
}

}  // namespace ebro
