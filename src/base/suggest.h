#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ebro {

/// "; did you mean 'x'?" for the known name that is nearest to a misspelt one, or "" if none is
/// near.
std::string Suggest(std::string_view misspelt, const std::vector<std::string>& known);

}  // namespace ebro
