#include "base/requests.h"

#include <pthread.h>

#include <condition_variable>
#include <cstdlib>

#include "base/per_process.h"
#include "ebro/engine.h"

namespace ebro {
namespace {

struct Unattended {
  std::mutex mutex;
  std::condition_variable done;
  int count = 0;
};

Unattended& Running() {
  static auto* running = new PerProcess<Unattended>();
  return **running;
}

/// Until the result is destroyed, an exit or a fork waits for some seconds.
std::shared_ptr<void> RegisterUnattended() {
  // Registered after the SDKs have started, so that it runs before they are torn down.
  [[maybe_unused]] static const bool registered =
      std::atexit(FinishBackgroundWork) == 0 &&
      pthread_atfork(FinishBackgroundWork, nullptr, nullptr) == 0;
  Unattended& running = Running();
  std::lock_guard lock(running.mutex);
  ++running.count;
  return {&running, [](Unattended* unattended) {
            std::lock_guard lock(unattended->mutex);
            if (--unattended->count == 0) unattended->done.notify_all();
          }};
}

}  // namespace

Executor& RequestPool() {
  constexpr int kThreads = 112;
  static auto* pool = new Executor(kThreads);
  return *pool;
}

void FinishBackgroundWork() {
  constexpr auto kPatience = std::chrono::seconds(5);
  Unattended& running = Running();
  std::unique_lock lock(running.mutex);
  running.done.wait_for(lock, kPatience, [&] { return running.count == 0; });
}

void RunUnattended(std::function<void()> work) {
  RequestPool().Offer([registration = RegisterUnattended(), work = std::move(work)]() mutable {
    std::ignore = CatchAs(ErrorCode::kInternal, [&] {
      std::exchange(work, nullptr)();
      return Status::OK();
    });
    registration.reset();
  });
}

Status RunInterruptibleTask(RequestKind kind, std::function<Status()> request) {
  const std::shared_ptr<Cancellation>& call = Cancellation::GetCurrent();
  if (!call) return request();
  if (kind != RequestKind::kCleanup) ARROW_RETURN_NOT_OK(call->CheckExpiry());

  struct Task {
    std::function<Status()> request;
    std::promise<Status> promise;
    std::shared_ptr<void> registration;
  };
  const auto task = std::make_shared<Task>(std::move(request));
  std::future<Status> result = task->promise.get_future();
  // The caller's stop token must not be polled after the call has returned.
  auto cancellation =
      std::make_shared<Cancellation>(StopToken([call] { return call->is_expired(); }));
  // Each thread serves one waiting caller, so this limits only the abandoned requests.
  constexpr int kMaxThreads = 1024;
  static auto* pool = new Executor(kMaxThreads);
  const bool is_queued = pool->Offer([task, cancellation = std::move(cancellation)] {
    const CancellationScope scope(cancellation);
    try {
      Status status = std::exchange(task->request, nullptr)();
      task->promise.set_value(std::move(status));
    } catch (...) {
      task->promise.set_exception(std::current_exception());
    }
  });
  if (!is_queued) return task->request();

  Status status = kind == RequestKind::kCleanup ? call->CheckExpiry() : Status::OK();
  for (; status.ok(); status = call->CheckExpiry()) {
    if (result.wait_for(kCancellationPollInterval) == std::future_status::ready)
      return result.get();
  }
  // A user who has asked to stop does not expect the exit to wait.
  if (!call->IsStopRequested()) task->registration = RegisterUnattended();
  return kind == RequestKind::kCommit ? MakeError(ErrorCode::kOutcomeUnknown, status.message())
                                      : status;
}

}  // namespace ebro
