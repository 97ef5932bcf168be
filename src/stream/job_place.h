#pragma once

#include "ebro/streams.h"
#include "ops/statement.h"

namespace ebro {

/// How far a job has come, as its target table records it. Not thread-safe.
class JobPlace {
 public:
  explicit JobPlace(std::string name) : name_(std::move(name)) {}

  /// The last batch as of a version, which is null if there is no table. The job goes on from it.
  Result<std::optional<SinkCheckpoint>> Resume(const Context& context, const Snapshot* base);

  /// Whether a batch has been written. Fails if it has not, yet may not be on this version.
  Result<bool> IsReplay(const Context& context, const Snapshot* base, const SinkCheckpoint& batch);

  /// Has an outcome record the batch, and conflict with any other that moves the job.
  Status Record(const Context& context, const Location& table, const Snapshot* base,
                const SinkCheckpoint& batch, Outcome& outcome);

  /// For when the last outcome that `Record` saw has been committed.
  void Committed(int64_t version);

 private:
  struct Stored {
    int64_t file = -1;
    std::optional<SinkCheckpoint> last;
    /// The version up to which the log is known to hold no restore that undid a batch.
    int64_t sound_version = -1;
    /// Whether that counts in another table's log, as after a clone.
    bool is_inherited = false;
  };

  std::string StateName() const { return "sink." + name_; }
  Status Refresh(const Context& context, const Snapshot* base);
  Result<Stored> Load(const Snapshot& base, int64_t file) const;
  Status CheckRestores(const Context& context, const Snapshot& base);

  const std::string name_;
  Stored stored_;
  Stored recorded_;
  std::optional<int64_t> resumed_from_;  // The file that the caller's next batch follows on.
};

}  // namespace ebro
