#pragma once

#include "ops/session.h"

namespace ebro {

/// Applies alterations in order, in one commit. If they change nothing, nothing is committed.
Result<WriteReport> RunAlter(const Context& context, Session& session,
                             const std::vector<Alteration>& alterations,
                             std::optional<int64_t> if_version);

}  // namespace ebro
