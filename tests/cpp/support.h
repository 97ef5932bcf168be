#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <arrow/api.h>
#include <gtest/gtest.h>

#include "ebro/table.h"

namespace ebro::testing {

/// A failure throws, which fails the test with its message.
inline void Must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Must(Result<T> result) {
  Must(result.status());
  return std::move(*result);
}

/// The name of a result's error code, or "ok".
template <typename T>
std::string_view Outcome(const Result<T>& result) {
  return result.ok() ? "ok" : NameOf(CodeOf(result.status()));
}

std::vector<int64_t> Range(int64_t count);

/// Rows of one column, `id`.
std::unique_ptr<arrow::RecordBatchReader> Ids(const std::vector<int64_t>& ids);

std::vector<int64_t> SortedIds(const DeltaTable& table, const ScanOptions& options = {});

/// A directory that goes with this object.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  ~TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// For tests that need the outside test data. Without it they skip, or under CI fail.
class SharedDataTest : public ::testing::Test {
 protected:
  void SetUp() override;

  /// The entries of one of its directories, in order.
  std::vector<std::filesystem::path> List(std::string_view directory) const;

 private:
  std::filesystem::path root_;
};

}  // namespace ebro::testing
