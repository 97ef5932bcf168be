#include "features/hooks.h"
#include "log/json_log.h"
#include "protocol/features.h"
#include "protocol/properties.h"

namespace ebro {

/// Gives a commit a time after its predecessor's, and notes the version that enables them.
Status StampInCommitTimestamp(const Snapshot* base, const ChangeSet& /*changes*/, Stamp& stamp) {
  const bool was_on = base != nullptr && IsActive(*base->table(), "inCommitTimestamp");
  Properties* properties = stamp.actions.metadata ? &stamp.actions.metadata->properties : nullptr;
  const bool is_on =
      properties != nullptr ? BooleanProperty(*properties, property::kInCommitTimestamps) : was_on;
  const std::string since_version(property::kInCommitTimestampsSince);
  const std::string since_time(property::kInCommitTimestampsSinceTime);
  if (!is_on) {
    if (properties != nullptr)
      std::erase_if(*properties, [&](const auto& entry) {
        return entry.first == since_version || entry.first == since_time;
      });
    return Status::OK();
  }
  if (base != nullptr) {
    int64_t previous = 0;
    if (!was_on) {
      const Location& table = base->location();
      ARROW_ASSIGN_OR_RAISE(const ObjectInfo file,
                            table.store().Stat(LogPath(table, base->segment().anchor().name)));
      previous = file.modified_ms;
    } else {
      ARROW_ASSIGN_OR_RAISE(const Json info,
                            ReadCommitInfo(base->location(), LogName(base->version(), ".json")));
      const auto recorded = info["inCommitTimestamp"].integer();
      if (!recorded || recorded == INT64_MAX)
        return Error(ErrorCode::kCorruptTable, "commit {} lacks its in-commit timestamp",
                     base->version());
      previous = *recorded;
    }
    stamp.timestamp_ms = std::max(stamp.timestamp_ms, previous + 1);
    if (!was_on && properties != nullptr) {
      (*properties)[since_version] = std::to_string(stamp.version);
      (*properties)[since_time] = std::to_string(stamp.timestamp_ms);
    }
  }
  stamp.in_commit_timestamp_ms = stamp.timestamp_ms;
  return Status::OK();
}

}  // namespace ebro
