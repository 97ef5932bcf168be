#include <set>
#include <sstream>
#include <thread>

#include "ebro/text.h"
#include "support.h"

namespace ebro::testing {
namespace {

using IdList = std::vector<int64_t>;
namespace compute = arrow::compute;

class Table : public ::testing::TestWithParam<std::string> {
 protected:
  TemporaryDirectory directory;
  std::string path = GetParam() + "://" + (directory / "table");
};

INSTANTIATE_TEST_SUITE_P(, Table, ::testing::Values("file", "memory"),
                         [](const auto& scheme) { return scheme.param; });

TEST_P(Table, IsWrittenFilteredAndTravelledIn) {
  EXPECT_EQ(Outcome(DeltaTable::Open(path)), "table_not_found");
  const DeltaTable table = Must(DeltaTable::Create(path, Ids({})->schema()));
  EXPECT_EQ(Must(table.Write(*Ids({1, 2, 3}))).rows_inserted, 3);
  EXPECT_EQ(Must(table.Write(*Ids({7, 8}), {.mode = WriteMode::kOverwrite})).rows_deleted, 3);

  const Sql above{"id > :least", {{"least", arrow::MakeScalar(1)}}};
  EXPECT_EQ(SortedIds(table, {.query = {.filter = above, .as_of = 1}}), (IdList{2, 3}));
  EXPECT_EQ(SortedIds(table, {.query = {.filter = compute::equal(compute::field_ref("id"),
                                                                 compute::literal(8))}}),
            IdList{8});
  EXPECT_EQ(Must(table.Checkpoint()), 2);
  EXPECT_EQ(Must(Must(DeltaTable::Open(path)).Count()), 2);
  EXPECT_EQ(Must(table.Files())->length(), 1);
  const HistoryEntry first_write = Must(table.History())[1];
  const Timestamp then(std::chrono::milliseconds(first_write.timestamp_ms));
  EXPECT_EQ(Must(Must(DeltaTable::Open(path, {.as_of = then})).Describe()).version, 1);
}

TEST_P(Table, TakesTenAppendersAndReadersAtOnce) {
  Must(Write(path, *Ids({-1})));
  const DeltaTable table = Must(DeltaTable::Open(path));
  std::vector<std::jthread> threads;
  for (int64_t writer = 0; writer < 10; ++writer) {
    threads.emplace_back([&, writer] {
      const auto rows = Ids(IdList(100, writer));
      EXPECT_EQ(Outcome(writer % 2 == 0 ? table.Write(*rows) : Write(path, *rows)), "ok");
      EXPECT_EQ(SortedIds(table).size() % 100, 1);
    });
  }
  threads.clear();
  EXPECT_EQ(Must(table.Count()), 1001);
}

TEST_P(Table, StreamsOnItsOwnAndStopsWhenAsked) {
  const Connection small{Must(Engine::Make({.threads = 3, .memory_limit = 1 << 20}))};
  Must(Write(path, *Ids(Range(300'000)), {}, small));
  EXPECT_EQ(SortedIds(Must(DeltaTable::Open(path))), Range(300'000));
  const std::stop_source stop;
  const auto rows = Must(Must(DeltaTable::Open(path, {.connection = small}))
                             .Scan({.query = {.stop = stop.get_token()}}));
  EXPECT_GT(Must(rows->Next())->num_rows(), 0);
  stop.request_stop();
  EXPECT_EQ(Outcome(rows->ToTable()), "cancelled");
}

class Conformance : public SharedDataTest {
 protected:
  /// The answers are checked from Python. These runs are for the sanitizers, and for writing.
  template <typename Check>
  void ForEachTable(Check check) {
    int checked = 0;
    for (const auto& directory : List("conformance/cases")) {
      if (!std::filesystem::exists(directory / "expected.parquet")) continue;
      SCOPED_TRACE(directory.filename());
      check(Must(DeltaTable::Open(directory / "table")));
      ++checked;
    }
    EXPECT_GT(checked, 100);
  }

  static std::multiset<std::string> Lines(const arrow::Table& rows) {
    std::multiset<std::string> lines;
    for (const auto& batch : arrow::TableBatchReader(rows)) {
      std::istringstream text(ToJsonLines(**batch));
      for (std::string line; std::getline(text, line);) lines.insert(line);
    }
    return lines;
  }
};

TEST_F(Conformance, CountsAndFiltersAgreeWithScans) {
  ForEachTable([](const DeltaTable& table) {
    const auto rows = Must(table.Read({.string_views = true}));
    Must(rows->ValidateFull());
    EXPECT_EQ(Must(table.Count()), rows->num_rows());
    const std::string first = "`" + rows->field(0)->name() + "`";
    EXPECT_EQ(Must(table.Count({.filter = Sql{first + " IS NULL"}})),
              rows->column(0)->null_count());
  });
}

TEST_F(Conformance, RowsSurviveBeingCopiedToANewTable) {
  const TemporaryDirectory directory;
  int copies = 0;
  ForEachTable([&](const DeltaTable& table) {
    const std::string path = directory / std::to_string(++copies);
    Must(Write(path, *Must(table.Scan()),
               {.partition_by = Must(table.Describe()).metadata.partition_columns}));
    Must(Must(DeltaTable::Open(path)).Checkpoint());
    EXPECT_EQ(Lines(*Must(Must(DeltaTable::Open(path)).Read())), Lines(*Must(table.Read())));
  });
}

}  // namespace
}  // namespace ebro::testing
