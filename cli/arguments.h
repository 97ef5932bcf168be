#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ebro/streams.h"

namespace ebro::cli {

/// The command line, as typed. Each command uses its own part of it.
struct Arguments {
  std::string table;
  std::string format;  // Empty means the command's own choice.
  std::string output;
  int threads = 0;
  int64_t memory_limit = 0;
  std::vector<std::string> storage_options;
  std::string catalog;
  std::string catalog_name;

  std::optional<int64_t> version;
  std::optional<std::string> timestamp;
  std::optional<std::string> where;
  std::vector<std::string> parameters;
  std::vector<std::string> columns;
  std::optional<int64_t> limit;
  bool row_ids = false;
  std::optional<int64_t> from_version;
  std::optional<std::string> from_timestamp;

  bool all_rows = false;
  std::vector<std::string> assignments;
  KeyedMergePlan keyed;
  MergePlan merge;
  std::vector<std::string> clauses;

  std::string schema;
  std::string mode = "append";
  std::vector<std::string> partition_by;
  std::vector<std::string> cluster_by;
  std::vector<std::string> properties;
  std::vector<std::string> commit_metadata;
  std::optional<std::string> app_transaction;
  std::optional<int64_t> if_version;
  std::string schema_mode;
  std::string partition_overwrite;
  WritePlan plan;  // The parts that need no translation.

  FileSource source;  // Likewise.
  std::vector<std::string> renames;
  std::vector<std::string> column_types;
  std::optional<std::string> delimiter;
  std::optional<std::string> decimal;

  OptimizePlan optimize;
  VacuumPlan vacuum;
  std::optional<double> retain_hours;
  std::string feature;
  std::string target;
  bool shallow = false;
  std::optional<int64_t> to_version;
  VerifyPlan verify;

  ChangesPlan changes;
  std::optional<std::string> delete_when;
  SourceOptions following;
  std::string job = "job";
  bool from_latest = false;
  bool wait = false;
  double poll_seconds = 1;
  std::vector<std::string> target_storage_options;

  /// What `alter` is to do. It is made once the words after its verb are known to be there.
  std::function<Result<Alteration>()> alteration;

  StopToken stop;
};

using ColumnTypes = std::map<std::string, std::shared_ptr<arrow::DataType>>;

Result<Properties> SplitPairs(const std::vector<std::string>& pairs, std::string_view option);

// These turn what was typed into the library's options.
Result<Connection> Connect(const Arguments& arguments);
Result<AsOf> MakeAsOf(const Arguments& arguments);
Result<DeltaTable> Open(const Arguments& arguments);
Result<Parameters> MakeParameters(const Arguments& arguments);
Result<Query> MakeQuery(const Arguments& arguments);
Result<CommitOptions> MakeCommitOptions(const Arguments& arguments);
Result<WritePlan> MakePlan(const Arguments& arguments);
Result<ChangesPlan> MakeChangesPlan(const Arguments& arguments);
Result<ColumnTypes> MakeColumnTypes(const Arguments& arguments);
Result<FileSource> MakeSource(const Arguments& arguments);

}  // namespace ebro::cli
