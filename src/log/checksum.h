#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "protocol/actions.h"
#include "storage/location.h"

// Version checksum files: the state of a table without its file list.
namespace ebro {

struct FileTotals {
  int64_t files = 0;
  int64_t bytes = 0;
};

struct Checksum {
  TableActions actions;
  FileTotals totals;
  std::optional<int64_t> in_commit_timestamp_ms;
  std::optional<std::string> transaction_id;
  /// Whether it lists transactions and domains. If not they are unknown, not empty.
  bool complete = true;
};

/// Unset if the file is missing or damaged, as it is only ever a shortcut.
std::optional<Checksum> ReadChecksum(const Location& table, int64_t version);

Status WriteChecksum(const Location& table, int64_t version, const Checksum& checksum);

}  // namespace ebro
