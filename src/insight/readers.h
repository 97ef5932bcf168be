#pragma once

#include "ebro/definition.h"
#include "ebro/insight.h"

namespace ebro {

/// What common readers lack of a protocol, and for a table with files outside its directory.
std::vector<Health::Reader> CheckReaders(const Protocol& protocol, bool has_outside_files);

}  // namespace ebro
