#pragma once

#include <arrow/record_batch.h>

#include "log/table_log.h"

// A worker's step. Each task is an ordinary statement on a view of the table, whose outcome is sent
// to the driver instead of being committed.
namespace ebro {

Result<std::shared_ptr<arrow::RecordBatchReader>> RunScanTask(const Context& context,
                                                              const Location& location,
                                                              std::string_view job_text,
                                                              std::string_view task_text);

Result<std::string> RunWritePart(const Context& context, TableLog& log, std::string_view job_text,
                                 int64_t part, arrow::RecordBatchReader& rows);

Result<std::string> RunRewriteTask(const Context& context, const Location& location,
                                   std::string_view job_text, std::string_view task_text,
                                   arrow::RecordBatchReader* source);

}  // namespace ebro
