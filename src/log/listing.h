#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "log/log_files.h"

namespace ebro {

inline constexpr std::string_view kCheckpointHint = "_last_checkpoint";
inline constexpr std::string_view kSidecarDirectory = "_sidecars";

/// The version that the hint names; unset if it is missing or damaged.
std::optional<int64_t> ReadCheckpointHint(const Location& table);

/// The version that the name of a file in the log starts with.
std::optional<int64_t> VersionOf(std::string_view name);

/// A commit, or a compaction of several.
struct LogEntry {
  int64_t first_version;
  int64_t last_version;
  ObjectInfo file;
};

std::vector<ObjectInfo> FilesOf(std::span<const LogEntry> entries);

struct Checkpoint {
  int64_t version;
  std::vector<ObjectInfo> parts;
};

/// The files that make up one version.
struct LogSegment {
  int64_t checkpoint_version() const { return checkpoint ? checkpoint->version : -1; }

  /// The file that stands for this version. While it is there unchanged, no clean-up has passed
  /// it and no other table has taken this one's place.
  const ObjectInfo& anchor() const;

  int64_t version = -1;
  std::optional<Checkpoint> checkpoint;
  std::vector<LogEntry> entries;     // After the checkpoint, oldest first.
  std::optional<ObjectInfo> commit;  // Of `version` itself, if the log has it.
};

/// What the log directory holds. Anything with another kind of name is ignored.
struct Listing {
  static Result<Listing> Read(const Location& table, int64_t first_version);

  /// From what the store has listed of the log, from that version on.
  static Result<Listing> Of(const Location& table, int64_t first_version,
                            const std::vector<ObjectInfo>& files);

  /// Adds the files of an earlier segment that this listing starts after.
  void Include(const LogSegment& segment);

  std::optional<int64_t> latest_version() const;

  /// The ways to make up a version, the best first: one for each checkpoint that the commits
  /// reach back to, then one without. Stops after `most`.
  std::vector<LogSegment> SegmentsFor(int64_t version, size_t most) const;

  std::map<int64_t, ObjectInfo> commits;
  std::map<int64_t, ObjectInfo> checksums;
  std::multimap<int64_t, LogEntry> compactions;  // By first version.
  std::map<int64_t, Checkpoint> checkpoints;     // Complete ones only.
};

}  // namespace ebro
