#include "base/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace ebro {

Meter::Meter(const Context& context, std::string_view task, int64_t total)
    : listener_(context.options().on_progress), progress_{task, 0, total} {
  if (total > 0) Report();
}

Meter::~Meter() {
  progress_.done = progress_.total;
  if (progress_.total > 0) Report();
}

void Meter::Add(int64_t done) {
  if (!listener_ || progress_.total == 0) return;
  std::lock_guard lock(mutex_);
  progress_.done = std::min(progress_.done + done, progress_.total - 1);
  Report();
}

void Meter::Report() const {
  if (!listener_) return;
  std::ignore = CatchAs(ErrorCode::kInternal, [&] {
    listener_(progress_);
    return Status::OK();
  });
}

void ShowStatus(const char* text) { std::ignore = std::fprintf(stderr, "\r%s\x1B[K", text); }

std::function<void(const Progress&)> MakeProgressBar() {
  if (isatty(STDERR_FILENO) == 0) return nullptr;
  return [shown = std::make_shared<std::atomic<int64_t>>(-1)](const Progress& progress) {
    constexpr int kWidth = 25;
    const int64_t percent = progress.done < progress.total
                                ? static_cast<int64_t>(progress.done * 100.0L / progress.total)
                                : -1;
    if (shown->exchange(percent) == percent) return;
    if (percent < 0) return ShowStatus("");
    const std::string bar(percent * kWidth / 100, '#');
    ShowStatus(fmt::format("{} [{:<{}}] {}%", progress.task, bar, kWidth, percent).c_str());
  };
}

}  // namespace ebro
