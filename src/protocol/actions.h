#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "base/json_writer.h"
#include "ebro/definition.h"

// The log's actions as plain values, to and from JSON.
namespace ebro {

struct SetTransaction {
  std::string app_id;
  int64_t version = 0;
  std::optional<int64_t> last_updated_ms;
};

struct DomainMetadata {
  std::string domain;
  std::string configuration;
  bool removed = false;
};

/// The actions that are not about files, reconciled: of one commit, or of a whole table.
struct TableActions {
  std::optional<Protocol> protocol;
  std::optional<Metadata> metadata;
  std::map<std::string, SetTransaction> transactions;
  std::map<std::string, DomainMetadata> domains;

  /// Takes in one action. Kinds that are not listed above are ignored.
  Status Apply(std::string_view kind, const Json& action);
  void Apply(const TableActions& later);

  /// One action to a line.
  void WriteLines(JsonWriter& json) const;
};

struct DeletionVector {
  std::string storage_type;
  std::string path_or_inline;
  std::optional<int64_t> offset;
  int64_t size_in_bytes = 0;
  int64_t cardinality = 0;

  std::string UniqueId() const;
};

using NullableStrings = std::map<std::string, std::optional<std::string>>;

/// A logical file: what an `add` action says.
struct DataFile {
  /// From the object of an `add`, `remove` or `cdc` action.
  static Result<DataFile> Parse(const Json& action);

  /// The `numRecords` of its statistics, which counts masked rows too.
  std::optional<int64_t> CountRecords() const;

  int64_t masked_rows() const { return deletion_vector ? deletion_vector->cardinality : 0; }

  /// Empty without a deletion vector.
  std::string VectorId() const { return deletion_vector ? deletion_vector->UniqueId() : ""; }

  /// Sets one top-level entry of its statistics.
  void SetStatistic(std::string_view key, std::string_view json);

  std::string path;  // A URI, exactly as the log spells it.
  NullableStrings partition_values;
  int64_t size = 0;
  int64_t modification_time_ms = 0;
  std::optional<std::string> stats;
  NullableStrings tags;
  std::optional<DeletionVector> deletion_vector;
  std::optional<int64_t> base_row_id;
  std::optional<int64_t> default_row_commit_version;
  std::optional<std::string> clustering_provider;
  std::optional<int64_t> deletion_time_ms;  // Only from a `remove`.
};

// These write the action's object, without the member that names its kind.
void WriteJson(const Protocol& protocol, JsonWriter& json);
void WriteJson(const Metadata& metadata, JsonWriter& json);
void WriteJson(const SetTransaction& transaction, JsonWriter& json);
void WriteJson(const DomainMetadata& domain, JsonWriter& json);

void WriteChangeFileLine(const DataFile& file, JsonWriter& json);
void WriteAddLine(const DataFile& file, bool data_change, JsonWriter& json);
void WriteRemoveLine(const DataFile& file, bool data_change, int64_t timestamp_ms,
                     JsonWriter& json);

}  // namespace ebro
