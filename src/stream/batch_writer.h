#pragma once

#include <mutex>

#include "base/cancellation.h"
#include "ops/session.h"
#include "stream/job_place.h"

namespace ebro {

/// What a `DeltaSink` does: runs a statement whose commit also moves the job on. Thread-safe.
class BatchWriter {
 public:
  static Result<std::shared_ptr<BatchWriter>> Make(SinkOptions options);

  Result<std::optional<SinkCheckpoint>> LastCheckpoint(const Context& context, TableLog& log);

  Result<WriteReport> Write(const Context& context, Session& session,
                            const std::optional<Data>& data, SinkCheckpoint checkpoint);

 private:
  explicit BatchWriter(SinkOptions options) : options_(std::move(options)), place_(options_.name) {}

  Result<WriteReport> Upsert(const Context& context, Session& plain, Session& recording,
                             const Data& data) const;

  const SinkOptions options_;
  InterruptibleMutex mutex_;
  JobPlace place_;
};

}  // namespace ebro
