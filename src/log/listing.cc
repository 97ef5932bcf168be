#include "log/listing.h"

#include <algorithm>
#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "base/json.h"

namespace ebro {
namespace {

std::optional<int64_t> ParseDigits(std::string_view text, size_t digits) {
  int64_t value = 0;
  const bool valid = text.size() == digits && std::ranges::all_of(text, absl::ascii_isdigit) &&
                     absl::SimpleAtoi(text, &value) && value < INT64_MAX - 1;
  return valid ? std::optional(value) : std::nullopt;
}

/// The parts found so far, by version and by how many there should be.
using MultiParts = std::map<std::pair<int64_t, int64_t>, std::vector<ObjectInfo>>;

void Classify(const ObjectInfo& file, Listing& listing, MultiParts& multi_parts) {
  const std::vector<std::string_view> words = absl::StrSplit(file.name, '.');
  const auto version = VersionOf(file.name);
  if (!version || words.size() < 2) return;
  const std::string_view format = words.back();
  if (words.size() == 2) {
    if (format == "json") listing.commits.emplace(*version, file);
    if (format == "crc") listing.checksums.emplace(*version, file);
  } else if (words[1] != "checkpoint") {
    const auto last = ParseDigits(words[1], 20);
    if (words.size() == 4 && words[2] == "compacted" && format == "json" && last > version &&
        file.size > 0) {
      listing.compactions.emplace(*version, LogEntry{*version, *last, file});
    }
  } else if (file.size > 0 && words.size() <= 4) {
    if (format == "parquet" || (format == "json" && words.size() == 4)) {
      listing.checkpoints.try_emplace(*version, Checkpoint{*version, {file}});
    }
  } else if (file.size > 0 && words.size() == 5 && format == "parquet") {
    const auto part = ParseDigits(words[2], 10);
    const auto parts = ParseDigits(words[3], 10);
    if (part > 0 && part <= parts) multi_parts[{*version, *parts}].push_back(file);
  }
}

/// A listing may show a commit made meanwhile and miss the one before it.
Status FillGaps(const Location& table, int64_t first_version, Listing& listing) {
  if (listing.commits.empty()) return Status::OK();
  for (int64_t version = listing.commits.rbegin()->first; version >= first_version; --version) {
    if (!listing.commits.contains(version)) {
      auto file = table.store().Stat(LogPath(table, LogName(version, ".json")));
      if (!file.ok())
        return Is(file.status(), ErrorCode::kFileNotFound) ? Status::OK() : file.status();
      listing.commits.emplace(version, std::move(*file));
    }
    if (listing.checkpoints.contains(version)) break;
  }
  return Status::OK();
}

}  // namespace

std::optional<int64_t> ReadCheckpointHint(const Location& table) {
  const auto text = table.store().Get(LogPath(table, kCheckpointHint));
  return Json::Parse(text.ValueOr("{}")).ValueOr(Json())["version"].integer();
}

std::optional<int64_t> VersionOf(std::string_view name) {
  return ParseDigits(name.substr(0, name.find('.')), 20);
}

std::vector<ObjectInfo> FilesOf(std::span<const LogEntry> entries) {
  std::vector<ObjectInfo> files;
  for (const LogEntry& entry : entries) files.push_back(entry.file);
  return files;
}

const ObjectInfo& LogSegment::anchor() const {
  if (commit) return *commit;
  return entries.empty() && checkpoint ? checkpoint->parts.front() : entries.back().file;
}

Result<Listing> Listing::Read(const Location& table, int64_t first_version) {
  ARROW_ASSIGN_OR_RAISE(const auto files,
                        table.store().List(table.PathOf(kLogDirectory),
                                           first_version > 0 ? LogName(first_version, "") : ""));
  return Of(table, first_version, files);
}

Result<Listing> Listing::Of(const Location& table, int64_t first_version,
                            const std::vector<ObjectInfo>& files) {
  Listing listing;
  MultiParts multi_parts;
  for (const ObjectInfo& file : files) Classify(file, listing, multi_parts);
  for (auto& [key, parts] : multi_parts) {
    const auto [version, count] = key;
    if (std::ssize(parts) == count)
      listing.checkpoints.try_emplace(version, Checkpoint{version, std::move(parts)});
  }
  ARROW_RETURN_NOT_OK(FillGaps(table, first_version, listing));
  return listing;
}

void Listing::Include(const LogSegment& segment) {
  if (segment.checkpoint) checkpoints.try_emplace(segment.checkpoint->version, *segment.checkpoint);
  for (const LogEntry& entry : segment.entries) {
    if (entry.first_version == entry.last_version) {
      commits.try_emplace(entry.first_version, entry.file);
    } else {
      compactions.emplace(entry.first_version, entry);
    }
  }
}

std::optional<int64_t> Listing::latest_version() const {
  std::optional<int64_t> latest;
  if (!commits.empty()) latest = commits.rbegin()->first;
  if (!checkpoints.empty()) latest = std::max(latest.value_or(0), checkpoints.rbegin()->first);
  return latest;
}

std::vector<LogSegment> Listing::SegmentsFor(int64_t version, size_t most) const {
  std::vector<LogSegment> segments;
  const auto try_from = [&](std::optional<Checkpoint> checkpoint) {
    LogSegment segment{.version = version, .checkpoint = std::move(checkpoint)};
    if (commits.contains(version)) segment.commit = commits.at(version);
    for (int64_t next = segment.checkpoint_version() + 1; next <= version;
         next = segment.entries.back().last_version + 1) {
      std::optional<LogEntry> best;
      if (commits.contains(next)) best = {next, next, commits.at(next)};
      for (auto [it, end] = compactions.equal_range(next); it != end; ++it) {
        const int64_t reach = it->second.last_version;
        if (reach <= version && (!best || reach > best->last_version)) best = it->second;
      }
      if (!best) return false;
      segment.entries.push_back(std::move(*best));
    }
    segments.push_back(std::move(segment));
    return true;
  };
  for (const auto& [at, checkpoint] : checkpoints | std::views::reverse) {
    if (at <= version && (!try_from(checkpoint) || segments.size() == most)) return segments;
  }
  try_from(std::nullopt);
  return segments;
}

}  // namespace ebro
