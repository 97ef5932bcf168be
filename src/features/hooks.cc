#include "features/hooks.h"

#include <array>

namespace ebro {
namespace {

struct FeatureHooks {
  /// Adds stages for new rows.
  Status (*add_fills)(const Context&, Pipeline&) = nullptr;
  /// Adds stages for new and updated rows.
  Status (*add_rules)(const Context&, Pipeline&) = nullptr;
  /// Refuses a definition. `before` is null for a new table.
  Status (*check)(const TableDefinition* before, const TableDefinition& table) = nullptr;
  /// Is called for each commit attempt. `base` is null for a new table.
  Status (*stamp)(const Snapshot* base, const ChangeSet&, Stamp&) = nullptr;
};

/// One entry for each feature, in the order in which they run.
constexpr auto kFeatureHooks = std::to_array<FeatureHooks>({
    {.add_fills = AddColumnDefaults},
    {.add_rules = AddCheckConstraints},
    {.add_rules = AddGeneratedColumns},
    {.check = CheckIcebergCompat},
    {.stamp = StampInCommitTimestamp},
    {.add_rules = AddInvariants},
    {.stamp = StampRowIds},
});

template <typename Hook, typename... Args>
Status CallEach(Hook FeatureHooks::* hook, Args&... args) {
  for (const FeatureHooks& hooks : kFeatureHooks) {
    if (hooks.*hook) ARROW_RETURN_NOT_OK((hooks.*hook)(args...));
  }
  return Status::OK();
}

}  // namespace

Status AddFeatureStages(const Context& context, Pipeline& pipeline, IdentityMarks& marks) {
  ARROW_RETURN_NOT_OK(CallEach(&FeatureHooks::add_fills, context, pipeline));
  ARROW_RETURN_NOT_OK(marks.AddTo(pipeline));
  return AddRowRules(context, pipeline);
}

Status AddRowRules(const Context& context, Pipeline& pipeline) {
  return CallEach(&FeatureHooks::add_rules, context, pipeline);
}

Status CheckFeatures(const TableDefinition* before, const TableDefinition& table) {
  return CallEach(&FeatureHooks::check, before, table);
}

Status StampFeatures(const Snapshot* base, const ChangeSet& changes, Stamp& stamp) {
  return CallEach(&FeatureHooks::stamp, base, changes, stamp);
}

}  // namespace ebro
