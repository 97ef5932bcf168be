#pragma once

#include <memory>
#include <string>

#include "ebro/engine.h"
#include "scheduler.h"
#include "timed_store.h"

namespace ebro::simulation {

/// A bug that the simulation must catch. Each is planted just below the code that would have it,
/// by undoing what that code does right.
enum class Bug : uint8_t { kNone, kNoReadBack, kNoDirectorySync, kNoRestamping };

/// One life of a process.
struct Life {
  std::string name;
  /// Nothing that it does has any effect once it has crashed.
  bool has_crashed = false;
};

/// Where the table is, and what goes wrong on the way there.
class World {
 public:
  virtual ~World() = default;

  /// The table's path in the stores.
  virtual std::string root() const = 0;

  /// The truth, for the checker.
  virtual std::shared_ptr<TimedStore> faultless() = 0;

  /// The store as a process sees it. The life and the clock must outlive it.
  virtual std::shared_ptr<ObjectStore> StoreFor(Life& life,
                                                const std::shared_ptr<Clock>& clock) = 0;

  /// Once all processes have ended: loses what a power cut may.
  virtual void LosePower() {}
};

/// The real local store, on a disk that keeps only what was synced.
std::unique_ptr<World> MakeDisk(Scheduler& scheduler, Bug bug);

/// The real cloud store, with its retries, on a service behind a bad network.
std::unique_ptr<World> MakeNetwork(Scheduler& scheduler, Bug bug);

}  // namespace ebro::simulation
