#include "ebro/streams.h"

#include <thread>

#include "support.h"

namespace ebro::testing {
namespace {

TEST(Streams, CopiesOfAJobWriteEachRowOnce) {
  const TemporaryDirectory directory;
  for (const int64_t id : Range(20)) Must(Write(directory / "source", *Ids({id})));
  const FollowOptions options{.source = {.max_files = 3}};
  std::atomic<int64_t> rows = 0;
  const auto follow = [&] {
    rows += Must(Follow(directory / "source", directory / "target", options)).rows_inserted;
  };
  {
    const std::jthread other(follow);
    follow();
  }
  EXPECT_EQ(rows, 20);
  EXPECT_EQ(SortedIds(Must(DeltaTable::Open(directory / "target"))), Range(20));
}

TEST(Streams, ASourceAndASinkResumeFromTheCheckpoint) {
  const TemporaryDirectory directory;
  const auto step = [&] {
    const DeltaSource source =
        Must(DeltaSource::Open(directory / "source", {.change_feed = true, .columns = {{"id"}}}));
    const DeltaSink sink =
        Must(DeltaSink::Open(directory / "target", {.upsert = {.keys = {"id"}}}));
    const std::optional<SinkCheckpoint> last = Must(sink.LastCheckpoint());
    const SourceBatch batch =
        Must(source.Read(Must(last ? SourceOffset::Parse(last->json) : source.Start())));
    return Must(sink.Write(*batch.rows, {last ? last->batch_id + 1 : 0, batch.next.ToJson()}))
        .rows_inserted;
  };
  Must(Write(directory / "source", *Ids({0, 1}),
             {.table_properties = {{"delta.enableChangeDataFeed", "true"}}}));
  EXPECT_EQ(step(), 2);
  Must(Write(directory / "source", *Ids({1, 2})));
  EXPECT_EQ(step(), 1);
  EXPECT_EQ(step(), 0);
}

/// A key has an event in each hundred, and the last one deletes the even keys.
arrow::TableBatchReader Events(int64_t first, int64_t count) {
  arrow::Int64Builder ids;
  arrow::Int64Builder sequence;
  for (int64_t n = first; n < first + count; ++n) {
    Must(ids.Append(n % 100));
    Must(sequence.Append(n));
  }
  return arrow::TableBatchReader(
      arrow::Table::Make(arrow::schema({{"id", arrow::int64()}, {"seq", arrow::int64()}}),
                         arrow::ArrayVector{Must(ids.Finish()), Must(sequence.Finish())}));
}

TEST(Streams, LateEventsChangeNothingOrAreSplicedIn) {
  const Connection small{Must(Engine::Make({.memory_limit = 1 << 20}))};
  for (const bool history : {false, true}) {
    const TemporaryDirectory directory;
    const DeltaTable table =
        Must(DeltaTable::Create(directory / "table", Events(0, 0).schema(), {}, small));
    const ChangesPlan plan{{"id"}, {"seq"}, Sql{"seq >= 19900 AND id % 2 = 0"}, history};
    for (const int64_t first : {10'000, 0, 5000}) {
      arrow::TableBatchReader events = Events(first, 10'000);
      Must(table.ApplyChanges(events, plan));
    }
    EXPECT_EQ(Must(table.Count()), history ? 19'950 : 50);
    EXPECT_EQ(Must(table.Count({Sql{history ? "_valid_to = seq + 100" : "seq < 19900"}})),
              history ? 19'900 : 0);
  }
}

}  // namespace
}  // namespace ebro::testing
