#include "ebro/engine.h"

#include <tuple>

#include "base/arrays.h"
#include "base/context.h"
#include "storage/location.h"

namespace ebro {
namespace {

std::shared_ptr<Runtime> MakeRuntime(EngineOptions options) {
  // Before any work, as Arrow's registry takes no lock to look a function up. A failure shows
  // there.
  std::ignore = EnsureComputeFunctions();
  options.stores.insert(GetBuiltInStores().begin(), GetBuiltInStores().end());
  return std::make_shared<Runtime>(WithMachineDefaults(std::move(options)));
}

}  // namespace

Engine::Engine() {
  // Never destroyed: other threads may still use it while the process exits.
  static const auto* shared = new std::shared_ptr<Runtime>(MakeRuntime({}));
  runtime_ = *shared;
}

Result<Engine> Engine::Make(EngineOptions options) {
  constexpr int kMostThreads = 1024;
  constexpr int64_t kLeastMemory = 1 << 20;
  if (options.threads < 0 || options.threads > kMostThreads) {
    return Error(ErrorCode::kInvalidArgument,
                 "threads must be from 1 to {}, or 0 for one to a core", kMostThreads);
  }
  if (options.memory_limit != 0 && options.memory_limit < kLeastMemory) {
    return Error(ErrorCode::kInvalidArgument,
                 "the memory limit is in bytes, and must be at least {}", kLeastMemory);
  }
  return Engine(MakeRuntime(std::move(options)));
}

const EngineOptions& Engine::options() const { return runtime_->options; }

}  // namespace ebro
