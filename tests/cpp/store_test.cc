// What every store must do. `./dev test --cloud` adds each server, through EBRO_TEST_ROOT.

#include <atomic>
#include <cstdlib>
#include <random>
#include <thread>

#include <fmt/format.h>

#include "storage/location.h"
#include "support.h"

namespace ebro::testing {
namespace {

using Names = std::vector<std::string>;

std::string_view CodeName(const Status& status) {
  return status.ok() ? "ok" : NameOf(CodeOf(status));
}

std::string Noise(size_t size) {
  std::mt19937_64 random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

class StoreContract : public ::testing::TestWithParam<std::string> {
 protected:
  std::string At(std::string_view name) const { return location_.PathOf(name); }

  Names List(std::string_view directory, std::string_view first = "") {
    Names names;
    for (const ObjectInfo& object : Must(store.List(At(directory), first)))
      names.push_back(object.name);
    return names;
  }

  void Upload(const std::string& name, std::string_view bytes) {
    constexpr size_t kPiece = 700'001;
    const auto writer = Must(store.Create(At(name)));
    for (size_t done = 0; done < bytes.size(); done += kPiece)
      Must(writer->Append(bytes.substr(done, kPiece)));
    Must(writer->Close());
    Must(store.Sync(location_.root(), {&name, 1}));
  }

 private:
  const TemporaryDirectory directory_;
  const Location location_ = Must(Location::Parse(GetParam() + (directory_ / "root"), {}));

 protected:
  ObjectStore& store = location_.store();
};

TEST_P(StoreContract, WhatIsMissingSaysSo) {
  EXPECT_EQ(Outcome(store.Stat(At("none"))), "file_not_found");
  EXPECT_EQ(Outcome(store.Get(At("none"))), "file_not_found");
  EXPECT_EQ(Outcome(store.Open(At("none"), 0)), "file_not_found");
  EXPECT_EQ(List("none"), Names());
  EXPECT_EQ(CodeName(store.Delete(At("none"))), "ok");
}

TEST_P(StoreContract, PutReplacesAndChangesTheTag) {
  Must(store.Put(At("d/a"), "one"));
  const ObjectInfo first = Must(store.Stat(At("d/a")));
  Must(store.Put(At("d/a"), "other"));
  const ObjectInfo second = Must(store.Stat(At("d/a")));
  EXPECT_EQ(Must(store.Get(At("d/a"))), "other");
  EXPECT_EQ(std::tuple(second.name, second.size), std::tuple("a", 5));
  EXPECT_NE(first.etag, second.etag);
  EXPECT_EQ(Must(store.List(At("d"), "")).at(0).etag, second.etag);
  EXPECT_NEAR(static_cast<double>(second.modified_ms) / 1000,
              static_cast<double>(std::time(nullptr)), 600);
  Must(store.Delete(At("d/a")));
  EXPECT_EQ(List("d"), Names());
}

TEST_P(StoreContract, OneOfManyClaimsWins) {
  for (int round = 0; round < 10; ++round) {
    const std::string path = At(std::to_string(round));
    std::vector<Result<std::string>> claims(8);
    {
      std::vector<std::jthread> rivals;
      for (size_t i = 0; i < claims.size(); ++i)
        rivals.emplace_back(
            [&, i] { claims[i] = store.Claim(path, std::to_string(i), Durability::kSynced); });
    }
    const size_t winner = std::stoul(Must(store.Get(path)));
    for (size_t i = 0; i < claims.size(); ++i)
      EXPECT_EQ(Outcome(claims[i]), i == winner ? "ok" : "file_exists");
    if (const std::string tag = Must(claims[winner]); !tag.empty()) {
      EXPECT_EQ(tag, Must(store.Stat(path)).etag);
    }
  }
}

TEST_P(StoreContract, ListsInOrderFromAKeyOverManyPages) {
  Names all;
  for (int i = 0; i < 1100; ++i) all.push_back(fmt::format("{:05}.json", i));
  for (const std::string& name : all) Must(store.Put(At("log/" + name), "x"));
  for (const char* other : {"log/inner/file", "log-beside", "log2/file"})
    Must(store.Put(At(other), "x"));
  EXPECT_EQ(List("log"), all);
  EXPECT_EQ(List("log", "00020"), Names(all.begin() + 20, all.end()));
  EXPECT_EQ(List("log", "01099.json"), Names{"01099.json"});
  EXPECT_EQ(List("log", "2"), Names());
  EXPECT_FALSE(Must(store.ListIfShort(At("log"))));
}

TEST_P(StoreContract, ListsATreeWithoutWhatIsNotWanted) {
  for (const char* name : {"t/a", "t/b", "t/p=1/q=m n/c", "t/_hidden/deep/d", "t-beside", "t2/e"})
    Must(store.Put(At(name), "xy"));
  const auto wanted = [](std::string_view path) { return path != "_hidden/" && path != "b"; };
  std::map<std::string, int64_t> sizes;
  for (const ObjectInfo& object : Must(store.ListTree(At("t"), wanted)))
    sizes[object.name] = object.size;
  EXPECT_EQ(sizes, (std::map<std::string, int64_t>{{"a", 2}, {"p=1/q=m n/c", 2}}));
  EXPECT_TRUE(Must(store.ListTree(At("none"), wanted)).empty());

  for (const char* name : {"t/p=1", "t/a", "t/none"})
    EXPECT_FALSE(Must(store.RemoveDirectory(At(name))));
  EXPECT_EQ(Must(store.ListTree(At("t"), wanted)).size(), 2);
}

TEST_P(StoreContract, KeepsOddNames) {
  for (const std::string name : {"a b", "a+b", "a%20b", "a%2Fb", "a=b&c", "a?b#c", "ünï€😀",
                                 "a:b;c,d", "a'b\"c<d>", "~(a)*[b]"}) {
    Upload(fmt::format("p={0}/{0}", name), name);
    EXPECT_EQ(Must(store.Get(At(fmt::format("p={0}/{0}", name)))), name);
    EXPECT_EQ(List("p=" + name), Names{name});
  }
}

TEST_P(StoreContract, UploadsAndReadsRangesOfAnySize) {
  for (const int64_t size : {0, 1, 6 << 20, (6 << 20) + 1, 20'000'000}) {
    const std::string name = std::to_string(size);
    const std::string bytes = Noise(size);
    Upload(name, bytes);
    EXPECT_TRUE(Must(store.Get(At(name))) == bytes);
    const auto reader = Must(store.Open(At(name), 0));
    EXPECT_EQ(reader->size(), size);
    std::vector<uint8_t> out((size + 2) / 3);
    for (const int64_t offset : {int64_t{0}, size - std::ssize(out)}) {
      Must(reader->ReadAt(offset, out));
      EXPECT_TRUE(std::string(out.begin(), out.end()) == bytes.substr(offset, out.size()));
    }
    out.resize(2);
    EXPECT_FALSE(reader->ReadAt(std::max<int64_t>(0, size - 1), out).ok());
  }
}

TEST_P(StoreContract, AnUploadThatIsGivenUpLeavesNothing) {
  Must(Must(store.Create(At("d/half")))->Append(Noise(14 << 20)));
  Must(store.Delete(At("d/half")));
  EXPECT_EQ(List("d"), Names());
}

Names Roots() {
  if (const char* server = std::getenv("EBRO_TEST_ROOT")) return {server};
  return {"file://", "memory://bucket"};
}

INSTANTIATE_TEST_SUITE_P(, StoreContract, ::testing::ValuesIn(Roots()), [](const auto& root) {
  return root.param.substr(0, root.param.find(':'));
});

}  // namespace
}  // namespace ebro::testing
