#include "base/context.h"

#include <sys/random.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include <arrow/buffer.h>

#include "base/process_limits.h"
#include "ebro/text.h"

namespace ebro {
namespace {

class SystemClock final : public Clock {
 public:
  int64_t NowMs() override {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::floor<std::chrono::milliseconds>(now).count();
  }
  void Sleep(std::chrono::microseconds duration) override { std::this_thread::sleep_for(duration); }
};

int64_t GetMaxGrantBytes(int thread_count) {
  constexpr int64_t kMinBytes = 512 << 20;
  constexpr int64_t kBytesPerThread = 64 << 20;
  return std::max(kMinBytes, kBytesPerThread * thread_count);
}

}  // namespace

std::shared_ptr<Clock> MakeSystemClock() { return std::make_shared<SystemClock>(); }

// The kernel's generator has no state that fork() could copy into two writers.
uint64_t SystemRandom() {
  uint64_t value = 0;
  if (getrandom(&value, sizeof value, 0) != sizeof value) {
    throw std::system_error(errno, std::system_category(), "getrandom");
  }
  return value;
}

EngineOptions WithMachineDefaults(EngineOptions options) {
  const ProcessLimits limits = ProcessLimits::Read();
  if (options.threads == 0) options.threads = limits.core_count;
  if (options.memory_limit == 0) options.memory_limit = limits.memory_bytes / 4;
  if (!options.clock) options.clock = MakeSystemClock();
  if (!options.random) options.random = SystemRandom;
  return options;
}

Runtime::Runtime(EngineOptions resolved)
    : options(std::move(resolved)),
      executor(options.deterministic ? 0 : options.threads),
      memory_pool([this] {
        return std::make_unique<std::shared_ptr<MemoryPool>>(std::make_shared<MemoryPool>(
            options.memory_limit, GetMaxGrantBytes(options.threads), !options.deterministic));
      }) {
  // The allocator's partly used huge pages take some tens of MB, which a low limit cannot spare.
  // It has no call that turns them off, so an allocation locates its arena.
  constexpr int64_t kMinLimitForHugePages = 512 << 20;
  if (options.memory_limit >= kMinLimitForHugePages) return;
  if (const auto probe = arrow::AllocateBuffer(1); probe.ok()) DisableHugePages((*probe)->data());
}

Context::Context(std::shared_ptr<Runtime> runtime, StopToken stop)
    : runtime_(std::move(runtime)),
      executor_(&runtime_->executor),
      cancellation_(std::make_shared<Cancellation>(std::move(stop))),
      call_(std::make_shared<CallState>(memory_pool())) {}

Context Context::ForStream() const {
  Context other = *this;
  other.cancellation_ = std::make_shared<Cancellation>(StopToken(), cancellation_);
  if (call_->has_ended) other.call_ = std::make_shared<CallState>(memory_pool());
  return other;
}

void Context::EndCall() const {
  call_->has_ended = true;
  ReleaseMemory();
}

Status Context::ForEach(size_t count, int64_t bytes,
                        const std::function<Status(size_t)>& body) const {
  constexpr int64_t kWorthSharing = 128 << 10;
  const auto step = [&](size_t i) {
    ARROW_RETURN_NOT_OK(CheckStop());
    return body(i);
  };
  if (count > 1 && (bytes >= kWorthSharing || executor_ != &runtime_->executor))
    return executor().ParallelFor(count, step);
  for (size_t i = 0; i < count; ++i) ARROW_RETURN_NOT_OK(step(i));
  return Status::OK();
}

Status Context::CheckStop() const {
  call_->grant.RecordProgress();
  return cancellation_->IsStopRequested() ? MakeError(ErrorCode::kCancelled, "cancelled")
                                          : Status::OK();
}

std::string Context::NewUuid() const {
  const uint64_t with_version = (options().random() & ~0xF000ULL) | 0x4000ULL;
  const uint64_t with_variant = (options().random() >> 2) | (1ULL << 63);
  return FormatUuid(with_version, with_variant);
}

void Context::BackOff(int attempt) const {
  constexpr uint64_t kFirstRangeMicros = 200;
  constexpr int kMostDoublings = 10;
  const uint64_t range = kFirstRangeMicros << std::min(attempt, kMostDoublings);
  clock().Sleep(std::chrono::microseconds(options().random() % range));
}

void Context::Warn(std::string_view message) const {
  // A warning may follow a commit, which must not then look failed.
  std::ignore = CatchAs(ErrorCode::kInternal, [&] {
    if (options().on_warning) options().on_warning(Printable(message));
    return Status::OK();
  });
}

std::string FormatUuid(uint64_t high, uint64_t low) {
  return fmt::format("{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xFFFF,
                     high & 0xFFFF, low >> 48, low & 0xFFFF'FFFF'FFFF);
}

}  // namespace ebro
