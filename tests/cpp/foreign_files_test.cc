#include <thread>

#include <arrow/io/file.h>
#include <parquet/arrow/writer.h>

#include "support.h"

namespace ebro::testing {
namespace {

class ForeignFiles : public ::testing::Test {
 protected:
  DeltaTable Create(const arrow::FieldVector& columns, const WritePlan& plan = {}) const {
    return Must(DeltaTable::Create(root.string(), arrow::schema(columns), plan));
  }

  /// As another engine would write it.
  void Put(const std::string& name, const std::string& column,
           const std::shared_ptr<arrow::Scalar>& value) const {
    const auto rows = arrow::Table::Make(arrow::schema({{column, value->type}}),
                                         {Must(arrow::MakeArrayFromScalar(*value, 2))});
    Must(parquet::arrow::WriteTable(
        *rows, arrow::default_memory_pool(),
        Must(arrow::io::FileOutputStream::Open((root / name).string()))));
  }

  static ErrorCode Refusal(const DeltaTable& table, const WrittenFile& file) {
    const Status status = table.CommitFiles({file}).status();
    EXPECT_FALSE(status.ok()) << file.path;
    return status.ok() ? ErrorCode::kInternal : CodeOf(status);
  }

  const TemporaryDirectory directory;
  const std::filesystem::path root = directory / "table";
  const std::shared_ptr<arrow::Field> id = arrow::field("id", arrow::int64(), /*nullable=*/false);
  const std::shared_ptr<arrow::Scalar> seven = arrow::MakeScalar(int64_t{7});
};

TEST_F(ForeignFiles, GetStatisticsRowIdsAndCheckpoints) {
  const DeltaTable table = Create({id, arrow::field("day", arrow::date32())},
                                  {.partition_by = {{"day"}},
                                   .table_properties = {{"delta.enableRowTracking", "true"},
                                                        {"delta.checkpointInterval", "1"}}});
  Put("a b.parquet", "id", seven);
  EXPECT_FALSE(table.CommitFiles({{"a b.parquet", {{"day", "never"}}}}).ok());
  EXPECT_EQ(Refusal(table, {"a b.parquet"}), ErrorCode::kInvalidArgument);
  EXPECT_EQ(Must(table.CommitFiles({{"a b.parquet", {{"DAY", "2026-03-01"}}}})).rows_inserted, 2);
  EXPECT_EQ(Must(table.Read({.query = {Sql{"day = '2026-03-01'"}}, .row_ids = true}))->num_rows(),
            2);
  EXPECT_EQ(Must(Must(table.ListFiles({Sql{"id = 7"}}))->ToTable())->num_rows(), 1);
  EXPECT_EQ(Must(Must(table.ListFiles({Sql{"id = 8"}}))->ToTable())->num_rows(), 0);
  EXPECT_TRUE(exists(root / "_delta_log/00000000000000000001.checkpoint.parquet"));
}

TEST_F(ForeignFiles, LandOnceIfCallersRace) {
  const DeltaTable table = Create({id});
  for (int64_t files = 1; files <= 10; ++files) {
    const std::string name = std::to_string(files);
    Put(name, "id", seven);
    {
      const auto commit = [&] { std::ignore = table.CommitFiles({{name}}); };
      const std::jthread first(commit);
      const std::jthread second(commit);
    }
    EXPECT_EQ(Must(table.Describe()).version, files);
  }
}

TEST_F(ForeignFiles, ThatDoNotFitAreRefused) {
  const DeltaTable table = Create({id});
  Put("good", "id", seven);
  Put("null", "id", arrow::MakeNullScalar(arrow::int64()));
  Put("text", "id", arrow::MakeScalar("seven"));
  Put("other", "other", seven);
  EXPECT_EQ(Refusal(table, {"null"}), ErrorCode::kConstraintViolation);
  EXPECT_EQ(Refusal(table, {"text"}), ErrorCode::kSchemaMismatch);
  EXPECT_EQ(Refusal(table, {"other"}), ErrorCode::kSchemaMismatch);
  EXPECT_EQ(Refusal(table, {"missing"}), ErrorCode::kFileNotFound);
  EXPECT_EQ(Refusal(table, {"../table/good"}), ErrorCode::kInvalidArgument);
  EXPECT_EQ(Refusal(table, {"good", {}, R"({"numRecords":3})"}), ErrorCode::kInvalidArgument);
  Must(table.Alter({alter::AddConstraint{"positive", "id > 0"}}));
  EXPECT_EQ(Refusal(table, {"good"}), ErrorCode::kUnsupportedFeature);
  EXPECT_EQ(Must(table.Count()), 0);
}

}  // namespace
}  // namespace ebro::testing
