#include "targets.h"

#include <stdexcept>

#include <arrow/type.h>
#include <fmt/format.h>

#include "ebro/text.h"

namespace ebro::fuzz {

const std::map<std::string, Target>& Targets() {
  static const std::map<std::string, Target> targets = {{"checkpoint", FuzzCheckpoint},
                                                        {"deletion_vector", FuzzDeletionVector},
                                                        {"expression", FuzzExpression},
                                                        {"log", FuzzLog},
                                                        {"parquet", FuzzParquet},
                                                        {"partition_value", FuzzPartitionValue},
                                                        {"path", FuzzPath},
                                                        {"plan", FuzzPlan},
                                                        {"schema", FuzzSchema},
                                                        {"snappy", FuzzSnappy},
                                                        {"statistics", FuzzStatistics},
                                                        {"text", FuzzText},
                                                        {"variant", FuzzVariant}};
  return targets;
}

void Require(bool holds, std::string_view property) {
  if (!holds) throw std::logic_error(fmt::format("it does not hold that {}", property));
}

bool Succeeds(const Status& status) {
  if (!status.ok() && CodeOf(status) == ErrorCode::kInternal)
    throw std::logic_error(status.message());
  return status.ok();
}

const std::shared_ptr<arrow::Schema>& EveryType() {
  static const auto schema = arrow::schema(
      ParseType("struct<c_tinyint tinyint, c_smallint smallint, c_int int, c_bigint bigint, "
                "c_float float, c_double double, c_decimal decimal(9,2), c_wide decimal(38,10), "
                "c_string string, c_binary binary, c_boolean boolean, c_date date, "
                "c_timestamp timestamp, c_ntz timestamp_ntz, "
                "c_struct struct<a int, b string>, c_array array<int>, c_map map<string, int>>")
          .ValueOrDie()
          ->fields());
  return schema;
}

Lake::Lake()
    : connection{Engine::Make({.threads = 1,
                               .memory_limit = 256 << 20,
                               .stores = {{"memory", store}},
                               .deterministic = true})
                     .ValueOrDie()} {}

void Lake::Put(std::string_view name, std::string_view bytes) const {
  Require(store->Put(fmt::format("t/{}", name), bytes).ok(), "the store takes a file");
}

}  // namespace ebro::fuzz
