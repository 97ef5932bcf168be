#pragma once

#include <span>

#include "ebro/reports.h"
#include "log/table_log.h"

// The driver's last step.
namespace ebro {

Result<WriteReport> CommitJob(const Context& context, TableLog& log, std::string_view job_text,
                              std::span<const std::string_view> results);

/// Yields how many files it deleted.
Result<int64_t> AbortJob(const Context& context, TableLog& log, std::string_view job_text,
                         std::span<const std::string_view> results);

}  // namespace ebro
