#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ebro/definition.h"
#include "ebro/engine.h"
#include "ebro/export.h"
#include "ebro/filter.h"
#include "ebro/stop_token.h"

namespace EBRO_EXPORT ebro {

using Timestamp = std::chrono::sys_time<std::chrono::microseconds>;

struct Latest {};

/// Which state of a table: the latest, a version, or the newest commit at or before a time.
using AsOf = std::variant<Latest, int64_t, Timestamp>;

struct Credentials {
  /// Storage options such as `aws_access_key_id`, in place of any other credentials.
  std::map<std::string, std::string> options;
  std::optional<Timestamp> expires;
};

/// Called on any thread: before the first request, before the last credentials expire, and once
/// more when a store refuses them.
using CredentialProvider = std::function<Result<Credentials>()>;

class Catalog;

/// How to reach a table.
struct Connection {
  Engine engine;
  /// Settings of the store. One that the store would ignore is an error.
  std::map<std::string, std::string> storage_options;
  CredentialProvider credentials;
  /// If set, a path is the name of a table in it, and the catalog knows how to reach the store.
  std::shared_ptr<Catalog> catalog;
};

/// The storage options for a table that are safe to store or to show.
Properties WithoutSecrets(std::string_view path, Properties storage_options);

struct OpenOptions {
  /// Anything but `Latest` pins the handle, which makes it read-only.
  AsOf as_of;
  Connection connection;
  StopToken stop;
};

/// Which rows of a table.
struct Query {
  std::optional<Filter> filter;
  /// `Latest` is the handle's own state, which for a pinned handle is its version.
  AsOf as_of;
  StopToken stop;
};

struct ScanOptions {
  Query query;
  /// Top-level columns, in any letter case. Unset means all.
  std::optional<std::vector<std::string>> columns;
  std::optional<int64_t> limit;
  /// The most rows in a batch of `Scan`.
  int64_t batch_size = 65'536;
  /// Return top-level strings and binaries as views, the layout that Polars uses.
  bool string_views = false;
  /// Add `_row_id` and `_row_commit_version`. Needs `delta.enableRowTracking`.
  bool row_ids = false;
};

/// Some commits, with both ends included.
struct CommitRange {
  /// A version, or the first commit at or after a time. The range is empty if it starts with the
  /// version after the latest.
  std::variant<int64_t, Timestamp> start = int64_t{0};
  /// A version or time that has not been reached means the latest.
  AsOf end;
};

/// Which part of the change data feed. It has the table's columns, then `_change_type`,
/// `_commit_version` and `_commit_timestamp`.
struct FeedOptions {
  CommitRange range;
  std::optional<Filter> filter;
  std::optional<std::vector<std::string>> columns;
  int64_t batch_size = 65'536;
  StopToken stop;
};

}  // namespace EBRO_EXPORT ebro
