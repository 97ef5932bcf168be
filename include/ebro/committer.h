#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ebro/definition.h"
#include "ebro/error.h"
#include "ebro/export.h"

namespace EBRO_EXPORT ebro {

/// A commit whose file is in `_delta_log/_staged_commits`.
struct StagedCommit {
  int64_t version = 0;
  int64_t timestamp_ms = 0;
  std::string file_name;
  int64_t size = 0;
};

/// What a catalog-managed table may have done to it only if its catalog says so.
enum class Upkeep : uint8_t { kRewriting, kVacuum, kLogCleanUp };

struct RatifiedCommits {
  int64_t latest_version = -1;  ///< -1 for a table that is yet to be created.
  /// At least all that are not known to be published.
  std::vector<StagedCommit> commits;
  std::set<Upkeep> permitted;
};

/// A commit, with what it changes of the definition.
struct Proposal {
  /// Version 0 is not staged, but is in the log already.
  StagedCommit commit;
  std::optional<Protocol> protocol;
  std::optional<Metadata> metadata;
  std::vector<std::string> removed_properties;
  /// The configuration of each domain that changes; unset for one that is removed.
  std::map<std::string, std::optional<std::string>> domains;
};

/// The catalog's side of one catalog-managed table. Ebro stages and publishes the commits, and this
/// decides which of them count. Thread-safe.
class Committer {
 public:
  virtual ~Committer() = default;

  virtual Result<RatifiedCommits> Load() = 0;

  /// `kFileExists` means that the version is taken, and `kOutcomeUnknown` that the same proposal is
  /// to be made again. After any other error it was not ratified.
  virtual Status Ratify(const Proposal& proposal) = 0;

  /// All commits up to this one are durably in the log.
  virtual Status NotePublished(int64_t version) = 0;

  /// Those that a new table must have, `delta.feature.*` included.
  virtual Properties RequiredProperties() const = 0;
};

}  // namespace EBRO_EXPORT ebro
