#include "features/hooks.h"
#include "features/stored_sql.h"
#include "protocol/properties.h"

namespace ebro {

/// Enforces the `delta.constraints.*` properties. As the protocol says, null does not pass.
Status AddCheckConstraints(const Context& context, Pipeline& pipeline) {
  for (const auto& [key, sql] : pipeline.table()->properties()) {
    if (!key.starts_with(property::kConstraintPrefix)) continue;
    const std::string what =
        fmt::format("the constraint '{}'", key.substr(property::kConstraintPrefix.size()));
    ARROW_ASSIGN_OR_RAISE(Bound condition, BindStored(context, *pipeline.table(), sql, what));
    pipeline.Check(
        Require(pipeline.table(), std::move(condition), fmt::format("{} ({})", what, sql)));
  }
  return Status::OK();
}

}  // namespace ebro
