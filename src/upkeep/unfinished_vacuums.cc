#include "upkeep/unfinished_vacuums.h"

#include <ranges>

#include <absl/strings/numbers.h>

#include "txn/state_files.h"

namespace ebro {

void UnfinishedVacuums::Follow(const LoggedCommit& commit,
                               const std::function<bool(const DataFile&)>& is_wanted) {
  for (const auto* files : {&commit.removes, &commit.moved_out}) {
    for (const DataFile& file : *files | std::views::filter(is_wanted))
      first_removed_ms_ = std::min(first_removed_ms_, file.deletion_time_ms.value_or(INT64_MIN));
  }
  if (!StateFilesOf(commit.actions).empty())
    first_removed_ms_ =
        std::min(first_removed_ms_, commit.info["timestamp"].integer().value_or(INT64_MIN));
  const auto parameter = [&](const char* operation, const char* name) -> std::optional<int64_t> {
    int64_t value = 0;
    const bool has = commit.info["operation"].string() == operation &&
                     absl::SimpleAtoi(commit.info["operationParameters"][name].text(), &value);
    return has ? std::optional(value) : std::nullopt;
  };
  if (parameter(kVacuumStart, kVacuumCutoff) >= first_removed_ms_)
    threats_[commit.version] = commit.timestamp_ms;
  if (const auto start = parameter(kVacuumEnd, kVacuumStartVersion)) threats_.erase(*start);
}

Status UnfinishedVacuums::Check(const Context& context) const {
  if (threats_.empty()) return Status::OK();
  const auto [version, time_ms] = *threats_.rbegin();
  if (time_ms < context.clock().NowMs() - (2 * kLongestVacuumMs)) return Status::OK();
  return Error(ErrorCode::kFileNotFound,
               "the vacuum that began with version {} is deleting files that this needs; if it has "
               "died, wait for a day, or make a deep clone of the version",
               version);
}

}  // namespace ebro
