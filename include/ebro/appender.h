#pragma once

#include <chrono>
#include <cstdint>
#include <future>
#include <memory>

#include <arrow/record_batch.h>

#include "ebro/export.h"
#include "ebro/table.h"

namespace EBRO_EXPORT ebro {

struct AppenderOptions {
  /// How long a batch waits for others to share its commit.
  std::chrono::microseconds max_delay = std::chrono::milliseconds(100);

  /// `Append` waits while this much is not committed yet. 0 means a quarter of the memory limit,
  /// up to 64 MiB.
  int64_t max_buffered_bytes = 0;
};

/// Appends many small batches in few commits, which a thread of its own makes. Thread-safe. It is
/// of no use in the child of a fork().
///
///   ebro::Appender appender(orders);
///   ARROW_ASSIGN_OR_RAISE(auto durable, appender.Append(*rows));
///   ARROW_ASSIGN_OR_RAISE(const int64_t version, durable.get());
class Appender {
 public:
  /// Gets the version of the commit once that is durable. Rows that do not fit the table fail
  /// alone; any other failure is that of all the rows that were to share the commit.
  using Future = std::shared_future<Result<int64_t>>;

  explicit Appender(const DeltaTable& table, const AppenderOptions& options = {});

  /// Closes it.
  ~Appender();

  Appender(const Appender&) = delete;
  Appender& operator=(const Appender&) = delete;

  /// Copies all of `rows`, which will be in one commit.
  Result<Future> Append(arrow::RecordBatchReader& rows, const StopToken& stop = {});

  /// Waits until all that has been appended is committed or has failed. Yields the first failure
  /// since the last call.
  Status Flush(const StopToken& stop = {});

  /// Flushes, and takes no more rows.
  Status Close(const StopToken& stop = {});

 private:
  class EBRO_HIDDEN Worker;
  std::unique_ptr<Worker> worker_;
};

}  // namespace EBRO_EXPORT ebro
