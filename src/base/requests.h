#pragma once

#include "base/executor.h"

// Work that mostly waits for a remote store, and so can have many more threads than there are
// cores.
namespace ebro {

/// One for the process, and never destroyed.
Executor& RequestPool();

/// Runs work that no caller waits for. The process does, for some seconds, before it exits or
/// forks.
void RunUnattended(std::function<void()> work);

enum class RequestKind : uint8_t {
  kOrdinary,  ///< Is not sent once the call's cancellation has expired.
  kCleanup,   ///< Is sent even then.
  kCommit,    ///< Like the first, but fails with `kOutcomeUnknown` if it is abandoned.
};

/// Runs a blocking request on another thread, and abandons it if the current cancellation expires.
/// An abandoned request runs to its end, so it must own all that it uses.
Status RunInterruptibleTask(RequestKind kind, std::function<Status()> request);

/// The same for a request that returns a `Status` or a `Result`.
template <typename Request>
std::invoke_result_t<Request> RunInterruptibly(RequestKind kind, Request request) {
  const auto result = std::make_shared<std::invoke_result_t<Request>>();
  ARROW_RETURN_NOT_OK(RunInterruptibleTask(kind, [result, request = std::move(request)]() mutable {
    *result = request();
    return Status::OK();
  }));
  return std::move(*result);
}

}  // namespace ebro
