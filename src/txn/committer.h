#pragma once

#include <optional>

#include "log/snapshot.h"
#include "txn/commit_text.h"

namespace ebro {

/// Publishes a commit, through the table's catalog if that manages it, and settles any doubt by
/// reading it back. `base` is the version before it, or null.
/// `text` must be unique to this commit. Yields its file, whose `etag` and time may be unknown, or
/// nothing if another commit has the version. Fails with `kOutcomeUnknown` if the doubt remains;
/// after any other failure the commit is not there.
Result<std::optional<ObjectInfo>> Publish(const Context& context, const Location& table,
                                          const Snapshot* base, const Stamp& stamp,
                                          std::string_view text);

}  // namespace ebro
