#pragma once

#include "log/table_log.h"
#include "ops/statement.h"

namespace ebro {

/// The snapshot is null if there is no table.
using Attempt = std::function<Result<Outcome>(const SnapshotPtr&)>;

enum class Patience : uint8_t { kEndless, kToDeadline, kNone };

/// Where statements run: each in a commit of its own, or together in a transaction. Thread-safe.
class Session {
 public:
  virtual ~Session() = default;

  virtual const Location& location() const = 0;

  /// What the next statement would see; null if there is no table.
  virtual Result<SnapshotPtr> Current(const Context& context) = 0;

  /// Calls `attempt` once or more, and makes its last outcome part of the table.
  virtual Result<WriteReport> Run(const Context& context, const CommitOptions& options,
                                  Patience patience, const Attempt& attempt) = 0;

  /// Whether the last version that was seen is likely still the latest, and asking would take a
  /// round trip.
  virtual bool CanGuess(const Context& /*context*/) { return false; }

  /// Commits what one attempt makes of that version, if the commit finds it still right. Unset if
  /// the statement must be run the usual way, which is also where it fails.
  virtual std::optional<Result<WriteReport>> RunOnGuess(const Context& /*context*/,
                                                        const CommitOptions& /*options*/,
                                                        const Attempt& /*attempt*/) {
    return std::nullopt;
  }
};

/// Runs a statement on the latest version, and again on the next whenever it ends in a conflict.
/// With `if_version` it runs once.
class AutoCommit final : public Session {
 public:
  explicit AutoCommit(TableLog& log) : log_(log) {}

  const Location& location() const override { return log_.location(); }
  Result<SnapshotPtr> Current(const Context& context) override { return log_.LatestIfAny(context); }
  Result<WriteReport> Run(const Context& context, const CommitOptions& options, Patience patience,
                          const Attempt& attempt) override;

  bool CanGuess(const Context& context) override;
  std::optional<Result<WriteReport>> RunOnGuess(const Context& context,
                                                const CommitOptions& options,
                                                const Attempt& attempt) override;

 private:
  TableLog& log_;
  std::atomic<int64_t> last_run_ms_ = INT64_MIN;
};

/// Makes one attempt under the caller's options: not at all for a replay, and only on the version
/// that is expected.
Result<Outcome> AttemptWith(const Context& context, const SnapshotPtr& base,
                            const CommitOptions& options, const Attempt& attempt);

/// Commits an outcome, with the stamps of every feature, unless there is nothing to record.
Result<WriteReport> CommitOutcome(const Context& context, TableLog& log, const SnapshotPtr& base,
                                  Outcome outcome,
                                  std::optional<int64_t> deadline_ms = std::nullopt);

/// Commits only a record for the history, and yields its version.
Result<int64_t> CommitMarker(const Context& context, Session& session, ChangeSet record);

}  // namespace ebro
