#pragma once

#include "rows/bound_merge.h"
#include "rows/merge_source.h"
#include "rows/row_editor.h"

namespace ebro {

/// Gives an editor the verdicts and the new rows of a merge, and yields conditions that cover the
/// rows which they depend on.
Result<std::vector<Bound>> JoinAndEdit(const Context& context, const BoundMerge& merge,
                                       const MergeSource& source, RowEditor& editor);

}  // namespace ebro
