#pragma once

#include "upkeep/layout.h"

namespace ebro {

/// Writes the rows of each bin that are not masked, in an order. The meter counts the bytes of
/// files.
Status SortFiles(const Context& context, std::span<Bin> bins, const RowOrder& order,
                 const FileSettings& settings, StagedFiles& staged, Meter& meter);

}  // namespace ebro
