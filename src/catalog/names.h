#pragma once

#include <string>
#include <vector>

#include "base/error.h"

namespace ebro {

inline constexpr const char* kDefaultNamespace = "default";

/// The dotted parts of a name in lower case, after as many of `defaults` as it leaves out. Each is
/// safe as a segment of a path or a URL.
Result<std::vector<std::string>> SplitName(std::string_view name,
                                           std::vector<std::string> defaults);

bool IsValidName(std::string_view part);

}  // namespace ebro
