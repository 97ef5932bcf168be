#include "base/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

namespace ebro {
namespace {

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char character : from) {
    size_t diagonal = costs[0]++;
    for (size_t i = 0; i < to.size(); ++i) {
      const bool same = absl::ascii_tolower(character) == absl::ascii_tolower(to[i]);
      const size_t best = std::min({diagonal + (same ? 0 : 1), costs[i] + 1, costs[i + 1] + 1});
      diagonal = std::exchange(costs[i + 1], best);
    }
  }
  return costs.back();
}

}  // namespace

std::string Suggest(std::string_view misspelt, const std::vector<std::string>& known) {
  constexpr size_t kLongestName = 200;
  if (misspelt.size() > kLongestName) return "";
  std::string suggestion;
  size_t nearest = 2 + (misspelt.size() / 4);
  for (const std::string& name : known) {
    if (const size_t distance = EditDistance(misspelt, name); distance < nearest) {
      nearest = distance;
      suggestion = fmt::format("; did you mean '{}'?", name);
    }
  }
  return suggestion;
}

}  // namespace ebro
