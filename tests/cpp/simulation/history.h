#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ebro/streams.h"

// What the processes did and were told, for the checker.

namespace ebro::simulation {

/// The table's columns, `id` and `n`.
using Row = std::pair<int64_t, int64_t>;
using Rows = std::multiset<Row>;

/// Of the table's files and its log.
inline constexpr int64_t kRetentionMs = int64_t{7} * 86'400'000;
inline constexpr int64_t kMostSkewMs = 7'200'000;

struct Operation {
  enum class Kind : uint8_t {
    kAppend,      // Adds the rows.
    kAppendOnce,  // The same, unless a job of at least the number `key` is recorded.
    kBatch,       // The same through a sink, whose checkpoint is `key` too.
    kUpdate,      // Adds 1 to n where id % 3 = key.
    kDelete,      // Where id % 5 = key.
    kUpsert,      // Of the rows, by id; `key` is unused.
    kOverwrite,
    kTally,     // A transaction that counts the rows, and adds one with the count as its n.
    kOptimize,  // Compacts, or with a `key` above 0 sorts.
    kRestore,   // To the version `key`.
  };
  enum class Answer : uint8_t { kAcknowledged, kFailed, kUnknown };

  Kind kind;
  int64_t key = 0;
  Rows rows;

  int64_t newest_before = -1;  // The newest version that was acknowledged when it began.
  Answer answer = Answer::kUnknown;
  WriteReport report;
};

struct Reading {
  int64_t newest_before;
  Rows rows;
};

struct History {
  std::vector<Operation> operations;  // A commit's record has the position as "op".
  std::vector<Reading> readings;
  std::vector<std::string> surprises;  // Errors that no fault explains.
  int64_t newest = -1;
  bool forces_vacuums = false;  // Then only the latest version is sure to have its files.
};

Rows RowsOf(const arrow::Table& table);

}  // namespace ebro::simulation
