#pragma once

#include "history.h"
#include "world.h"

namespace ebro::simulation {

/// The features of the table, picked by chance.
Properties PickProperties(Scheduler& scheduler);

/// Runs writers, a reader and keepers, each with a clock of its own, until they are done or
/// the power fails. A process that crashes starts again.
void RunWorkload(Scheduler& scheduler, World& world, const Properties& properties,
                 History& history);

}  // namespace ebro::simulation
