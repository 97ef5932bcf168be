#pragma once

#include <cstddef>
#include <cstdint>

namespace ebro {

/// Says that all of this memory is about to be written. Pages that the process does not have yet
/// take half as long to get in one call as in a fault for each.
void MapAhead(uint8_t* data, size_t size);

}  // namespace ebro
