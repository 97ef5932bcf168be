#pragma once

#include "arguments.h"
#include "ebro/report_text.h"
#include "output.h"

// Reports that are printed as text or as one JSON object.
namespace ebro::cli {

/// Comes before the work, which must not be done if its report cannot be printed.
inline Status CheckFormat(const Arguments& arguments) {
  if (arguments.format.empty() || arguments.format == "json" || arguments.format == "table")
    return Status::OK();
  return MakeError(ErrorCode::kInvalidArgument,
                   "this report is printed as text or as JSON, not as " + arguments.format);
}

template <typename Report>
Status Print(const Result<Report>& report, const Arguments& arguments) {
  ARROW_RETURN_NOT_OK(report);
  const Output output{arguments.format, arguments.output};
  return output.Print(output.ChosenFormat() == "json" ? ToJson(*report) + "\n" : ToText(*report));
}

}  // namespace ebro::cli
