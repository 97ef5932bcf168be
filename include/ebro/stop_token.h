#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <utility>

#include "ebro/export.h"

namespace EBRO_EXPORT ebro {

/// Cancels a call, within two seconds whatever its store does. The call fails with `kCancelled` and
/// leaves the table as it was, or with `kOutcomeUnknown` if its commit was sent and not answered.
class StopToken {
 public:
  StopToken() = default;

  // NOLINTNEXTLINE(google-explicit-constructor): a std::stop_token is the usual way to make one.
  StopToken(std::stop_token token)
      : requested_([token = std::move(token)] { return token.stop_requested(); }) {}

  /// `requested` is polled often, by the calling thread and by the engine's.
  explicit StopToken(std::function<bool()> requested) : requested_(std::move(requested)) {}

  bool stop_requested() const { return requested_ && requested_(); }

 private:
  std::function<bool()> requested_;
};

class EBRO_HIDDEN Cancellation;

/// While it exists, `stop` cancels this thread's calls that take no token, such as a `Catalog`'s.
class StopScope {
 public:
  explicit StopScope(StopToken stop);
  ~StopScope();
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;

 private:
  std::shared_ptr<Cancellation> previous_;
};

}  // namespace EBRO_EXPORT ebro
