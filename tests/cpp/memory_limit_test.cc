#include <thread>

#include <fmt/format.h>

#include "support.h"

namespace ebro::testing {
namespace {

TEST(MemoryLimit, ConcurrentMergesAndScansWaitWithoutDeadlock) {
  constexpr int64_t kRowCount = 30'000;
  const Connection connection{Must(Engine::Make({.memory_limit = 1 << 20}))};
  const TemporaryDirectory directory;
  std::vector<std::jthread> threads;
  for (int index = 0; index < 6; ++index) {
    threads.emplace_back([&, path = directory / fmt::format("t{}", index)] {
      Must(Write(path, *Ids(Range(kRowCount)), {}, connection));
      const DeltaTable table = Must(DeltaTable::Open(path, {.connection = connection}));
      EXPECT_EQ(Must(table.MergeKeyed(*Ids(Range(2 * kRowCount)), {.keys = {"id"}})).rows_inserted,
                kRowCount);
      // The write holds memory while it waits for the scan.
      Must(table.Write(*Must(table.Scan())));
      EXPECT_EQ(Must(table.Count()), 4 * kRowCount);
    });
  }
}

TEST(MemoryLimit, IdleScansDoNotBlockAnotherThread) {
  const Connection connection{Must(Engine::Make({.memory_limit = 1 << 20}))};
  const TemporaryDirectory directory;
  Must(Write(directory / "t", *Ids(Range(200'000)), {}, connection));
  const DeltaTable table = Must(DeltaTable::Open(directory / "t", {.connection = connection}));
  std::vector<std::shared_ptr<arrow::RecordBatchReader>> scans;
  for (int index = 0; index < 8; ++index) Must(scans.emplace_back(Must(table.Scan()))->Next());
  std::jthread([&] { EXPECT_EQ(SortedIds(table), Range(200'000)); }).join();
}

}  // namespace
}  // namespace ebro::testing
