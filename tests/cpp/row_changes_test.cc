#include <thread>

#include "support.h"

namespace ebro::testing {
namespace {

using IdList = std::vector<int64_t>;

/// With and without deletion vectors, and always with the change feed and row ids.
class RowChanges : public ::testing::TestWithParam<bool> {
 protected:
  DeltaTable Make(const IdList& ids, const Connection& connection = {}) {
    const Properties properties = {{"delta.enableDeletionVectors", GetParam() ? "true" : "false"},
                                   {"delta.enableChangeDataFeed", "true"},
                                   {"delta.enableRowTracking", "true"}};
    Must(Write(path, *Ids(ids), {.table_properties = properties}, connection));
    return Must(DeltaTable::Open(path, {.connection = connection}));
  }

  TemporaryDirectory directory;
  std::string path = directory / "table";
};

INSTANTIATE_TEST_SUITE_P(, RowChanges, ::testing::Bool(),
                         [](const auto& masks) { return masks.param ? "masking" : "rewriting"; });

TEST_P(RowChanges, ShowInTheRowsAndInTheFeed) {
  const DeltaTable table = Make({1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_EQ(Must(table.Delete(Sql{"id = 1"})).rows_deleted, 1);
  EXPECT_EQ(Must(table.Update({.set = {{"id", "id * :n"}},
                               .where = Sql{"id = 2"},
                               .parameters = {{"n", arrow::MakeScalar(10)}}}))
                .rows_updated,
            1);
  const Transaction transaction = Must(table.Begin());
  const MergePlan merge{.on = "t.id = s.id",
                        .clauses = {Must(MergeClause::Parse("MATCHED THEN DELETE")),
                                    Must(MergeClause::Parse("NOT MATCHED THEN INSERT *"))}};
  Must(transaction.Merge(*Ids({3, 9}), merge));
  Must(transaction.MergeKeyed(*Ids({9, 10}), {.keys = {"id"}}));
  EXPECT_EQ(Must(table.Count()), 7);
  EXPECT_EQ(Must(transaction.Commit()).version, 3);

  EXPECT_EQ(SortedIds(table), (IdList{4, 5, 6, 7, 8, 9, 10, 20}));
  EXPECT_EQ(Must(Must(table.ScanChanges({.range = {.start = 1}}))->ToTable())->num_rows(), 6);
  const auto moved = Must(table.Read({.query = {.filter = Sql{"id = 20"}}, .row_ids = true}));
  EXPECT_EQ(Must(moved->GetColumnByName("_row_id")->GetScalar(0))->ToString(), "1");
}

TEST_P(RowChanges, SpanManyMorselsAndASourceThatSpills) {
  const DeltaTable table = Make(Range(60'000), {Must(Engine::Make({.memory_limit = 1 << 20}))});
  EXPECT_EQ(Must(table.Update({.set = {{"id", "-id"}}, .where = Sql{"id % 50 = 1"}})).rows_updated,
            1200);
  const WriteReport report =
      Must(table.MergeKeyed(*Ids(Range(50'000)), {.keys = {"id"}, .delete_missing = true}));
  EXPECT_EQ(report.rows_inserted, 1000);
  EXPECT_EQ(SortedIds(table), Range(50'000));
}

TEST_P(RowChanges, OfManyThreadsAllLand) {
  constexpr int kThreads = 6;
  constexpr int kRounds = 5;
  const DeltaTable table = Make(Range(100));
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < kRounds; ++round) {
        const Sql own{"id % 100 = :n", {{"n", arrow::MakeScalar(thread)}}};
        EXPECT_EQ(Outcome(table.Update({.set = {{"id", "id + 100"}}, .where = own})), "ok");
        EXPECT_EQ(Outcome(table.MergeKeyed(*Ids({-1}), {.keys = {"id"}})), "ok");
      }
    });
  }
  threads.clear();
  EXPECT_EQ(SortedIds(table, {.query = {.filter = Sql{"id NOT BETWEEN 0 AND 499"}}}),
            (IdList{-1, 500, 501, 502, 503, 504, 505}));
}

}  // namespace
}  // namespace ebro::testing
