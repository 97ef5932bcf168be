#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ebro/definition.h"
#include "ebro/export.h"
#include "ebro/filter.h"

namespace EBRO_EXPORT ebro {

/// What a write does to a table that exists. Each mode creates one that does not.
enum class WriteMode : uint8_t {
  kAppend,
  kOverwrite,            ///< Replaces rows. The definition stays.
  kOverwriteWithSchema,  ///< Replaces all rows, the schema and the partitioning, and nothing else.
  kReplace,              ///< Replaces all rows and the whole definition. The history stays.
  kError,
  kIgnore,
};

/// An application's progress, committed with its rows. A write is skipped if the table has
/// recorded this version or a later one.
struct AppTransaction {
  std::string app_id;
  int64_t version = 0;
};

/// All that decides what a write does, apart from its table and rows. Nothing is inferred from
/// the caller, so a plan does the same in whichever process it runs. A combination in which some
/// part would be ignored is an error.
struct WritePlan {
  /// Sets the mode from Spark's words: "append", "overwrite", "error" or "ignore", and for the
  /// schema "merge", "overwrite" or nothing. The mode "replace" is Ebro's own.
  Status SetMode(std::string_view mode_name, std::string_view schema_mode = "");

  Status Check() const;

  /// As JSON, with the values of parameters.
  Result<std::string> Serialize() const;
  static Result<WritePlan> Deserialize(std::string_view json);

  WriteMode mode = WriteMode::kAppend;
  /// Add the data's new columns and fields, and widen types if the table enables that.
  bool merge_schema = false;
  /// With `kOverwrite`: replace only these rows. Every written row must be one of them.
  std::optional<Filter> replace_where;
  /// With `kOverwrite`: replace only the partitions that the data has rows in.
  bool dynamic_partitions = false;

  /// These define a table. Where the mode keeps what it has, they may only restate that.
  std::optional<std::vector<std::string>> partition_by;
  /// In place of partitions: up to four columns by which `Optimize` orders the rows.
  std::optional<std::vector<std::string>> cluster_by;
  Properties table_properties;
  std::optional<std::string> description;

  /// Round times down to microseconds. Otherwise a time that would lose digits is an error.
  bool truncate_nanoseconds = false;
  /// Check the rows and report what would change, but store nothing.
  bool dry_run = false;

  std::optional<AppTransaction> app_transaction;
  /// Extra entries for the commit's record in the history, with values in JSON.
  std::map<std::string, std::string> commit_metadata;
  /// Commit only as the direct successor of this version; otherwise fail with `kConflict`.
  std::optional<int64_t> if_version;
};

}  // namespace EBRO_EXPORT ebro
