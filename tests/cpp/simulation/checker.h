#pragma once

#include "history.h"
#include "world.h"

namespace ebro::simulation {

/// What is wrong with the table, given what the processes did and were told; empty if nothing is.
/// It reads the log itself, and uses Ebro only to decode the rows at the end.
std::vector<std::string> Check(World& world, const History& history);

}  // namespace ebro::simulation
