#pragma once

#include "base/context.h"
#include "ebro/streams.h"

namespace ebro {

using BatchTransform = std::function<Result<FollowOptions::Rows>(FollowOptions::Rows)>;

/// Calls `transform` on `rows`, in slices if they decode to more than half of the context's window,
/// and returns all that it makes; null if it makes nothing.
///
/// Returns `nullopt` if `sink` upserts by keys alone and two slices yield the same key: only a
/// transform that sees all of the rows can choose between them.
Result<std::optional<FollowOptions::Rows>> TransformInSlices(const Context& context,
                                                             arrow::RecordBatchReader& rows,
                                                             const BatchTransform& transform,
                                                             const SinkOptions& sink);

}  // namespace ebro
