#include "api/table_state.h"
#include "insight/diff.h"
#include "insight/doctor.h"
#include "insight/explain.h"
#include "insight/verify.h"
#include "log/clean_up.h"
#include "log/compaction.h"
#include "log/managed_log.h"
#include "protocol/properties.h"
#include "upkeep/clone.h"
#include "upkeep/convert.h"
#include "upkeep/drop_feature.h"
#include "upkeep/optimize.h"
#include "upkeep/restore.h"
#include "upkeep/vacuum.h"

namespace ebro {

Result<OptimizeReport> DeltaTable::Optimize(const OptimizePlan& plan, const CommitOptions& options,
                                            const StopToken& stop) const {
  return state().Tend(stop, [&](const Context& context, TableLog& log) -> Result<OptimizeReport> {
    ARROW_RETURN_NOT_OK(CheckPermitted(log.location(), Upkeep::kRewriting, "optimize"));
    AutoCommit session(log);
    return RunOptimize(context, session, plan, options);
  });
}

Result<OptimizeReport> DeltaTable::Purge(const std::optional<Filter>& filter,
                                         const CommitOptions& options,
                                         const StopToken& stop) const {
  return state().Tend(stop, [&](const Context& context, TableLog& log) -> Result<OptimizeReport> {
    ARROW_RETURN_NOT_OK(CheckPermitted(log.location(), Upkeep::kRewriting, "purge"));
    return RunPurge(context, log, filter, options);
  });
}

Result<VacuumReport> DeltaTable::Vacuum(const VacuumPlan& plan, const StopToken& stop) const {
  return state().Tend(stop, [&](const Context& context, TableLog& log) -> Result<VacuumReport> {
    ARROW_RETURN_NOT_OK(CheckPermitted(log.location(), Upkeep::kVacuum, "vacuum"));
    return RunVacuum(context, log, plan);
  });
}

Result<CleanLogReport> DeltaTable::CleanLog(const Retention& retention, bool dry_run,
                                            const StopToken& stop) const {
  return state().Tend(stop, [&](const Context& context, TableLog& log) -> Result<CleanLogReport> {
    ARROW_RETURN_NOT_OK(CheckPermitted(log.location(), Upkeep::kLogCleanUp, "cleaning its log"));
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, log.Latest(context));
    ARROW_RETURN_NOT_OK(CheckChangeable(latest.get()));
    const TableDefinition& table = *latest->table();
    const int64_t own_ms = std::max(kLeastLogRetentionMs, LogRetentionMs(table.properties()));
    ARROW_ASSIGN_OR_RAISE(const int64_t cutoff_ms,
                          retention.period
                              ? CutoffOf(context, retention, own_ms, property::kLogRetention)
                              : LogCutoffMs(context, table));
    return ebro::CleanLog(context, *latest, cutoff_ms, dry_run);
  });
}

Result<CompactLogReport> DeltaTable::CompactLog(std::optional<int64_t> first_version,
                                                std::optional<int64_t> last_version, bool dry_run,
                                                const StopToken& stop) const {
  return state().Tend(stop, [&](const Context& context, TableLog& log) -> Result<CompactLogReport> {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, log.Latest(context));
    ARROW_RETURN_NOT_OK(CheckChangeable(latest.get()));
    return ebro::CompactLog(context, *latest, first_version, last_version, dry_run);
  });
}

Result<DropFeatureReport> DeltaTable::DropFeature(const std::string& name, bool dry_run,
                                                  const StopToken& stop) const {
  return state().Tend(stop, [&](const Context& context, TableLog& log) {
    return RunDropFeature(context, log, name, dry_run);
  });
}

Result<RestoreReport> DeltaTable::Restore(const AsOf& as_of, const CommitOptions& options,
                                          const StopToken& stop) const {
  return state().Tend(stop, [&](const Context& context, TableLog& log) {
    return RunRestore(context, log, as_of, options);
  });
}

Result<RestoreReport> DeltaTable::Revert(int64_t version, const CommitOptions& options,
                                         const StopToken& stop) const {
  return state().Tend(stop, [&](const Context& context, TableLog& log) {
    return RunRevert(context, log, version, options);
  });
}

Result<NewTableReport> DeltaTable::Clone(const std::string& path, const ClonePlan& plan,
                                         const StopToken& stop) const {
  return state().Run(stop, [&](const Context& context) -> Result<NewTableReport> {
    const bool is_beside =
        state().connection().catalog || state().log().location().SharesScheme(path);
    const Connection own = is_beside ? state().connection() : Connection{engine()};
    ARROW_ASSIGN_OR_RAISE(const auto target, State::Connect(path, plan.connection.value_or(own)));
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr source, state().Resolve(context, plan.as_of));
    return RunClone(context, *source, target->log(), plan.shallow, plan.dry_run);
  });
}

Result<NewTableReport> Convert(const std::string& path, const ConvertPlan& plan,
                               const Connection& connection, const StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto state, DeltaTable::State::Connect(path, connection, stop));
  return state->Tend(
      stop, [&](const Context& context, TableLog& log) { return RunConvert(context, log, plan); });
}

Result<Diff> DeltaTable::Diff(const DiffPlan& plan, const StopToken& stop) const {
  return state().Run(stop, [&](const Context& context) -> Result<ebro::Diff> {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr from, state().Resolve(context, plan.from_version));
    ARROW_ASSIGN_OR_RAISE(
        const SnapshotPtr to,
        state().Resolve(context, plan.to_version ? AsOf(*plan.to_version) : AsOf()));
    return CompareVersions(context, *from, *to, plan.keys);
  });
}

Result<Explanation> DeltaTable::Explain(const Query& query) const {
  return state().Run(query.stop, [&](const Context& context) -> Result<Explanation> {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot, state().Resolve(context, query.as_of));
    return ExplainScan(context, *snapshot, query.filter);
  });
}

Result<Health> DeltaTable::Doctor(const StopToken& stop) const {
  return state().Run(stop, [&](const Context& context) -> Result<Health> {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot, state().Resolve(context, {}));
    return Examine(context, snapshot);
  });
}

Result<Verification> DeltaTable::Verify(const VerifyPlan& plan, const StopToken& stop) const {
  return state().Run(stop, [&](const Context& context) -> Result<Verification> {
    if (plan.repair) ARROW_RETURN_NOT_OK(state().CheckNotPinned());
    // What the handle remembers may no longer be what the store holds.
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr known, state().Resolve(context, {}));
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr fresh, state().log().At(context, known->version()));
    return RunVerify(context, state().log(), fresh, plan);
  });
}

}  // namespace ebro
