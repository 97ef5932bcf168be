#include "catalog/names.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

namespace ebro {

bool IsValidName(std::string_view part) {
  constexpr size_t kLongest = 250;
  const auto is_plain = [](char it) {
    return absl::ascii_islower(it) || absl::ascii_isdigit(it) || it == '_' || it == '-';
  };
  // Engines take what starts with an underscore for their own.
  return !part.empty() && part.size() <= kLongest && absl::ascii_isalnum(part[0]) &&
         std::ranges::all_of(part, is_plain);
}

Result<std::vector<std::string>> SplitName(std::string_view name,
                                           std::vector<std::string> defaults) {
  const std::vector<std::string> parts = absl::StrSplit(absl::AsciiStrToLower(name), '.');
  if (parts.size() > defaults.size() + 1 || !std::ranges::all_of(parts, IsValidName)) {
    return Error(
        ErrorCode::kInvalidArgument,
        "'{}' is not a name in the catalog; that has up to {} dotted parts of letters, digits, _ "
        "and -, each starting with a letter or a digit",
        name.substr(0, 300), defaults.size() + 1);
  }
  defaults.resize(defaults.size() + 1 - parts.size());
  defaults.insert(defaults.end(), parts.begin(), parts.end());
  return defaults;
}

}  // namespace ebro
