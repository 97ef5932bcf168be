#include <atomic>
#include <mutex>

#include "ebro/report_text.h"
#include "support.h"

namespace ebro::testing {
namespace {

using IdList = std::vector<int64_t>;

class Upkeep : public ::testing::Test {
 protected:
  /// Three files, in which every id is once and not in order.
  DeltaTable Make(int64_t rows, const Connection& connection = {}) {
    for (int64_t file = 0; file < 3; ++file) {
      IdList ids;
      for (int64_t id = rows - 1 - file; id >= 0; id -= 3) ids.push_back(id);
      Must(Write(path, *Ids(ids), {.table_properties = {{"delta.enableDeletionVectors", "true"}}},
                 connection));
    }
    return Must(DeltaTable::Open(path, {.connection = connection}));
  }

  TemporaryDirectory directory;
  std::string path = directory / "table";
  const VacuumPlan at_once{.retention = {std::chrono::hours(0), true}};
};

TEST_F(Upkeep, TakesATableThroughItsLife) {
  const DeltaTable table = Make(9);
  Must(table.Delete(Sql{"id = 4"}));
  EXPECT_EQ(Must(table.Optimize()).rows_purged, 1);
  EXPECT_EQ(Must(Must(table.Diff({.from_version = 2})).rows->ToTable())->num_rows(), 1);
  EXPECT_EQ(Must(table.Restore(2)).discarded.size(), 2);
  EXPECT_EQ(Must(table.Revert(5)).rows_deleted, 9);
  EXPECT_EQ(Must(table.Clone(directory / "clone")).rows, 8);
  EXPECT_EQ(Must(table.Vacuum(at_once)).files.size(), 4);
  EXPECT_EQ(Outcome(table.Restore(2)), "file_not_found");
  EXPECT_GT(Must(table.CompactLog()).actions, 0);
  EXPECT_EQ(Must(table.DropFeature("deletionVectors")).protocol.min_reader_version, 1);
  EXPECT_GT(Must(table.CleanLog(at_once.retention)).files_deleted, 0);
  EXPECT_EQ(Must(table.Explain({.filter = Sql{"id = 99"}})).skipped.files, 1);
  EXPECT_TRUE(Must(table.Doctor()).findings.empty());
  EXPECT_EQ(ToText(Must(table.Verify({.deep = true}))),
            "Checked the log and 1 file: no problems.\n");
  EXPECT_EQ(SortedIds(table), (IdList{0, 1, 2, 3, 5, 6, 7, 8}));

  std::filesystem::remove_all(directory / "clone/_delta_log");
  EXPECT_EQ(Must(Convert(directory / "clone")).rows, 8);
}

TEST_F(Upkeep, SortsAndComparesFarMoreThanFitsInMemory) {
  constexpr int64_t kRows = 200'000;
  const DeltaTable table = Make(kRows, {Must(Engine::Make({.memory_limit = 1 << 20}))});
  Must(table.Optimize({.sort_by = {"id"}}));
  IdList found;
  const auto rows = Must(table.Read());
  for (const auto& chunk : rows->column(0)->chunks()) {
    for (const auto id : static_cast<const arrow::Int64Array&>(*chunk))
      found.push_back(id.value_or(-1));
  }
  EXPECT_TRUE(found == Range(kRows));
  Must(table.Write(*Ids(Range(kRows + 1)), {.mode = WriteMode::kOverwrite}));
  const Diff diff = Must(table.Diff({.from_version = 2}));
  EXPECT_EQ(std::pair(diff.rows_inserted, diff.rows_deleted), std::pair(1L, 0L));
}

TEST_F(Upkeep, WritesAgainIfAColumnHasComeBackMeanwhile) {
  Must(Write(path, *Ids({2, 1}), {.table_properties = {{"delta.columnMapping.mode", "name"}}}));
  const DeltaTable other = Must(DeltaTable::Open(path));
  Must(other.Alter({alter::AddColumn{"n", arrow::int64()}}));
  const int64_t whole = Must(other.Update({.set = {{"n", "id"}}})).version;
  Must(other.Alter({alter::DropColumn{"n"}}));
  std::once_flag once;
  const auto restore = [&](const Progress&) {
    std::call_once(once, [&] { Must(other.Restore(whole)); });
  };
  const Connection connection{Must(Engine::Make({.on_progress = restore}))};
  const DeltaTable table = Must(DeltaTable::Open(path, {.connection = connection}));
  EXPECT_EQ(Must(table.Optimize({.sort_by = {"id"}})).version, whole + 3);
  EXPECT_EQ(Must(table.Count({.filter = Sql{"n = id"}})), 2);
}

TEST_F(Upkeep, ReportsProgressAndStopsWithoutATrace) {
  std::mutex mutex;
  Progress last;
  std::atomic<bool> has_begun = false;
  const auto note = [&](const Progress& progress) {
    std::lock_guard lock(mutex);
    last = progress;
    has_begun = true;
  };
  const DeltaTable table =
      Make(200'000, {Must(Engine::Make({.memory_limit = 1 << 20, .on_progress = note}))});
  const OptimizePlan plan{.sort_by = {"id"}};
  EXPECT_EQ(Outcome(table.Optimize(plan, {}, StopToken([&] { return has_begun.load(); }))),
            "cancelled");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path), {}), 4);
  EXPECT_EQ(Must(table.Optimize(plan)).version, 3);
  EXPECT_GT(last.total, 0);
  EXPECT_EQ(last.done, last.total);
}

}  // namespace
}  // namespace ebro::testing
