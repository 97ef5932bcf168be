#pragma once

#include "ops/session.h"

namespace ebro {

/// Appends files that another engine wrote. They are never deleted, whatever comes of it.
Result<WriteReport> RunCommitFiles(const Context& context, Session& session,
                                   const std::vector<WrittenFile>& files,
                                   const CommitOptions& options);

}  // namespace ebro
