#pragma once

#include <memory>

#include "ebro/store.h"

namespace ebro {

/// The same store, whose calls return when the current cancellation expires, whatever `store` does.
/// That costs a handoff to another thread and a copy of the bytes for each call.
std::shared_ptr<ObjectStore> MakeInterruptible(std::shared_ptr<ObjectStore> store);

}  // namespace ebro
