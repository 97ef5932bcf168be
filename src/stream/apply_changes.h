#pragma once

#include "ops/session.h"

namespace ebro {

Result<WriteReport> RunApplyChanges(const Context& context, Session& session, const Data& events,
                                    const ChangesPlan& plan, const CommitOptions& options);

}  // namespace ebro
