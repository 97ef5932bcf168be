#pragma once

#include "log/snapshot.h"

namespace ebro {

/// Writes a checkpoint of the kind that the table asks for, and points `_last_checkpoint` at it.
Status WriteCheckpoint(const Context& context, const Snapshot& snapshot);

inline constexpr std::string_view kClassicSuffix = ".checkpoint.parquet";

/// Writes a V2 checkpoint under the classic name. In it, a reader that knows no other names finds
/// the protocol, and so can say why it cannot read the table.
Status WriteClassicCheckpoint(const Context& context, const Snapshot& snapshot);

}  // namespace ebro
