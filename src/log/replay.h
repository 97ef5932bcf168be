#pragma once

#include <vector>

#include "log/checkpoint_reader.h"
#include "log/json_log.h"

namespace ebro {

/// Applies later file actions to a state, by the protocol's rules of reconciliation.
Result<FileState> Reconcile(const Context& context, const Location& table, const FileState& base,
                            const std::vector<FileActions>& later, int64_t version, Detail detail);

/// The files of a version in all detail, a part at a time and the newest part first. Only a key for
/// each file that the commits name is held for longer.
Status StreamFiles(const Context& context, const Location& table, const LogSegment& segment,
                   bool partitioned, const TakeFiles& take);

}  // namespace ebro
