#include "support.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace ebro::testing {

std::vector<int64_t> Range(int64_t count) {
  std::vector<int64_t> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

std::unique_ptr<arrow::RecordBatchReader> Ids(const std::vector<int64_t>& ids) {
  arrow::Int64Builder column;
  Must(column.AppendValues(ids));
  const auto schema = arrow::schema({arrow::field("id", arrow::int64())});
  return std::make_unique<arrow::TableBatchReader>(
      arrow::Table::Make(schema, {Must(column.Finish())}));
}

std::vector<int64_t> SortedIds(const DeltaTable& table, const ScanOptions& options) {
  std::vector<int64_t> ids;
  const auto column = Must(table.Read(options))->GetColumnByName("id");
  for (const auto& chunk : column->chunks()) {
    for (const auto id : static_cast<const arrow::Int64Array&>(*chunk))
      ids.push_back(id.value_or(-1));
  }
  std::ranges::sort(ids);
  return ids;
}

TemporaryDirectory::TemporaryDirectory() {
  std::string pattern = std::filesystem::temp_directory_path() / "ebro-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void SharedDataTest::SetUp() {
  const char* given = std::getenv("EBRO_TEST_DATA");
  root_ = std::filesystem::absolute(given != nullptr ? given : "../shared");
  if (std::filesystem::is_directory(root_ / "conformance")) return;
  const char* ci = std::getenv("CI");
  ASSERT_STRNE(ci, "true") << "the test data is missing from " << root_;
  GTEST_SKIP() << "the test data is missing from " << root_ << "; set EBRO_TEST_DATA";
}

std::vector<std::filesystem::path> SharedDataTest::List(std::string_view directory) const {
  std::vector<std::filesystem::path> entries(std::filesystem::directory_iterator(root_ / directory),
                                             {});
  std::ranges::sort(entries);
  return entries;
}

}  // namespace ebro::testing
