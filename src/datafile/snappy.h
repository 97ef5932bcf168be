#pragma once

#include <cstddef>
#include <span>

#include "datafile/codec.h"

namespace ebro {

/// Decompresses up to `kMostBlocksAtOnce` blocks. False if one is corrupt or of another size.
///
/// Each tag of a block gives the position of the next, so a decoder spends most of its time
/// waiting for loads. Working on two blocks in turn fills those waits.
bool SnappyDecompress(std::span<const CompressedBlock> blocks);

}  // namespace ebro
