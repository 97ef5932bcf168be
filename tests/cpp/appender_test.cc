#include "ebro/appender.h"

#include <thread>

#include "support.h"

namespace ebro::testing {
namespace {

using namespace std::chrono_literals;

class Appending : public ::testing::Test {
 protected:
  const TemporaryDirectory directory;
  const DeltaTable table = Must(DeltaTable::Create(directory / "t", Ids({})->schema()));
};

TEST_F(Appending, FromManyThreadsLosesNothingUnderBackPressure) {
  constexpr int64_t kThreads = 4;
  constexpr int64_t kEach = 100;
  Appender appender(table, {.max_delay = 1h, .max_buffered_bytes = 40'000});
  {
    std::vector<std::jthread> threads;
    for (int64_t thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, thread] {
        for (int64_t i = 0; i < kEach; ++i) Must(appender.Append(*Ids({(thread * kEach) + i})));
      });
    }
  }
  EXPECT_GT(Must(table.Count()), 300);  // The rest is all that fits.
  Must(appender.Close());
  EXPECT_EQ(SortedIds(table), Range(kThreads * kEach));
  EXPECT_LT(Must(table.Describe()).version, 100);
  EXPECT_EQ(Outcome(appender.Append(*Ids({1}))), "invalid_argument");
}

TEST_F(Appending, CommitsWhatIsLeftWhenItEnds) {
  const Appender::Future durable = Must(Appender(table, {.max_delay = 1h}).Append(*Ids({0, 1})));
  EXPECT_EQ(Must(durable.get()), 1);
  EXPECT_EQ(SortedIds(table), Range(2));
}

}  // namespace
}  // namespace ebro::testing
