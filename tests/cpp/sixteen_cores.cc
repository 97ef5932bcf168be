// Makes the process seem to have 16 cores, so that every engine runs that many threads.

#include <sched.h>

#include <gtest/gtest.h>

#include "ebro/engine.h"

namespace {
constexpr int kCoreCount = 16;
}  // namespace

extern "C" [[gnu::visibility("default")]] int sched_getaffinity(pid_t /*process*/, size_t size,
                                                                cpu_set_t* cores) noexcept {
  CPU_ZERO_S(size, cores);
  for (int core = 0; core < kCoreCount; ++core) CPU_SET_S(core, size, cores);
  return 0;
}

TEST(SixteenCores, SetTheDefaultThreadCount) {
  EXPECT_EQ(ebro::Engine().options().threads, kCoreCount);
}
