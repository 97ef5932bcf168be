#include "base/job_queue.h"

namespace ebro {

Status JobQueue::Submit(int64_t bytes, std::function<Status()> work, std::function<Status()> then) {
  const size_t threads = context_.executor().threads();
  const auto is_full = [&] {
    // Once every thread has a job and one is waiting, more would only hold memory.
    const int64_t room = context_.window_bytes() / (jobs_.size() > threads ? 8 : 1);
    return jobs_.size() >= 8 * threads || bytes_ + bytes > room;
  };
  while (!jobs_.empty() && is_full()) ARROW_RETURN_NOT_OK(FinishOldest());
  jobs_.push_back({{context_.executor(), std::move(work)}, std::move(then), bytes});
  bytes_ += bytes;
  return Status::OK();
}

Status JobQueue::Drain() {
  while (!jobs_.empty()) ARROW_RETURN_NOT_OK(FinishOldest());
  return Status::OK();
}

Status JobQueue::FinishOldest() {
  Entry oldest = std::move(jobs_.front());
  jobs_.pop_front();
  bytes_ -= oldest.bytes;
  ARROW_RETURN_NOT_OK(oldest.job.Wait());
  if (oldest.then) ARROW_RETURN_NOT_OK(oldest.then());
  return context_.CheckStop();
}

}  // namespace ebro
