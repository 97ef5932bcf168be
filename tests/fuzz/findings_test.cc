#include <filesystem>
#include <fstream>

#include <gtest/gtest.h>

#include "targets.h"

namespace ebro::fuzz {
namespace {

TEST(Fuzzers, HaveNoFindingThatComesBack) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/fuzz/findings")) {
    if (!entry.is_regular_file()) continue;
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string input(std::istreambuf_iterator<char>(file), {});
    EXPECT_NO_THROW(Targets().at(entry.path().parent_path().filename())(input)) << entry.path();
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace ebro::fuzz
