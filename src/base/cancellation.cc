#include "base/cancellation.h"

namespace ebro {
namespace {

thread_local std::shared_ptr<Cancellation> current_cancellation;

}  // namespace

const std::shared_ptr<Cancellation>& Cancellation::GetCurrent() { return current_cancellation; }

bool Cancellation::IsStopRequested() const {
  return stop_.stop_requested() || (parent_ && parent_->IsStopRequested());
}

Status Cancellation::CheckExpiry() {
  constexpr std::chrono::seconds kGracePeriod(1);
  const Deadline now = std::chrono::steady_clock::now();
  if (Deadline unset = Deadline::max(); stop_.stop_requested())
    grace_deadline_.compare_exchange_strong(unset, now + kGracePeriod);
  Status status = parent_ ? parent_->CheckExpiry() : Status::OK();
  if (now >= deadline_) {
    status = MakeError(ErrorCode::kUnreachable, "the store did not respond before the deadline");
  } else if (is_expired_ || now >= grace_deadline_.load()) {
    status &= MakeError(ErrorCode::kCancelled, "cancelled");
  }
  if (!status.ok()) Expire();
  return status;
}

CancellationScope::CancellationScope(std::shared_ptr<Cancellation> cancellation)
    : previous_(std::exchange(current_cancellation, std::move(cancellation))) {}

CancellationScope::~CancellationScope() { current_cancellation = std::move(previous_); }

StopScope::StopScope(StopToken stop)
    : previous_(
          std::exchange(current_cancellation, std::make_shared<Cancellation>(std::move(stop)))) {}

StopScope::~StopScope() { current_cancellation = std::move(previous_); }

Status PollCancellation() {
  return current_cancellation ? current_cancellation->CheckExpiry() : Status::OK();
}

bool IsStopRequested() { return current_cancellation && current_cancellation->IsStopRequested(); }

void InterruptibleMutex::lock() {
  while (!mutex_.try_lock_for(kCancellationPollInterval)) {
    if (Status status = PollCancellation(); !status.ok()) throw StatusException(std::move(status));
  }
}

}  // namespace ebro
