#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <mutex>
#include <set>
#include <thread>

#include <arrow/compute/api.h>

#include "support.h"

namespace ebro::testing {
namespace {

using IdList = std::vector<int64_t>;

/// A memory store that can fail commits, and that checks what a power cut would spare.
class FaultyStore final : public ObjectStore {
 public:
  /// Stands between a commit and the store. `put` stores it.
  std::function<Status(const std::function<Status()>& put)> on_commit;
  bool fails_reads = false;
  bool fails_checkpoints = false;
  bool remote = false;

  bool is_remote() const override { return remote; }

  size_t data_files() { return Must(List("t", "")).size(); }

  Result<std::vector<ObjectInfo>> List(const std::string& directory,
                                       std::string_view first) override {
    return memory_->List(directory, first);
  }
  Result<ObjectInfo> Stat(const std::string& path) override { return memory_->Stat(path); }
  Result<std::string> Get(const std::string& path) override {
    return fails_reads ? MakeError(ErrorCode::kIo, "unreachable") : memory_->Get(path);
  }
  Result<std::unique_ptr<ObjectReader>> Open(const std::string& path, int64_t size) override {
    return memory_->Open(path, size);
  }
  Status Put(const std::string& path, std::string_view bytes) override {
    return memory_->Put(path, bytes);
  }
  Status Delete(const std::string& path) override { return memory_->Delete(path); }

  Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) override {
    std::lock_guard lock(mutex_);
    unsynced_.insert(path.substr(path.rfind('/') + 1));
    return memory_->Create(path);
  }

  Status Sync(const std::string& /*directory*/, std::span<const std::string> paths) override {
    std::lock_guard lock(mutex_);
    for (const std::string& path : paths) unsynced_.erase(path);
    return Status::OK();
  }

  Status PutIfAbsent(const std::string& path, std::string_view bytes,
                     Durability durability) override {
    const auto put = [=, this, bytes = std::string(bytes)] {
      return memory_->PutIfAbsent(path, bytes, durability);
    };
    if (path.ends_with(".parquet") && fails_checkpoints)
      return MakeError(ErrorCode::kIo, "disk full");
    if (!path.ends_with(".json")) return put();
    EXPECT_NE(durability, Durability::kBestEffort);
    {
      std::lock_guard lock(mutex_);
      for (const std::string& name : unsynced_)
        EXPECT_EQ(bytes.find(name), bytes.npos) << "committed before it was synced";
    }
    return on_commit ? on_commit(put) : put();
  }

 private:
  std::shared_ptr<ObjectStore> memory_ = MakeMemoryStore();
  std::mutex mutex_;
  std::set<std::string> unsynced_;
};

class FakeClock final : public Clock {
 public:
  int64_t NowMs() override { return micros_ / 1000; }
  void Sleep(std::chrono::microseconds duration) override { micros_ += duration.count(); }

 private:
  std::atomic<int64_t> micros_ = 0;
};

class Commit : public ::testing::Test {
 protected:
  Commit() { Must(Append({1})); }

  Result<WriteReport> Append(const IdList& ids, const StopToken& stop = {}) {
    return Write("faulty://t", *Ids(ids), {}, connection, stop);
  }
  IdList Rows() {
    return SortedIds(Must(DeltaTable::Open("faulty://t", {.connection = connection})));
  }

  /// Lets `fault` handle the next commit only.
  void Once(const std::function<Status(const std::function<Status()>&)>& fault) {
    store->on_commit = [fault, done = false](const auto& put) mutable {
      return std::exchange(done, true) ? put() : fault(put);
    };
  }

  static Status Timeout() { return MakeError(ErrorCode::kOutcomeUnknown, "timed out"); }

  std::shared_ptr<FaultyStore> store = std::make_shared<FaultyStore>();
  std::vector<std::string> warnings;
  Connection connection{Must(
      Engine::Make({.on_warning = [this](std::string_view text) { warnings.emplace_back(text); },
                    .stores = {{"faulty", store}},
                    .clock = std::make_shared<FakeClock>()}))};
};

TEST_F(Commit, ThatLandedButLostItsReplySucceedsOnce) {
  Once([](const auto& put) { return put() & Timeout(); });
  EXPECT_EQ(Must(Append({2})).version, 1);
  EXPECT_EQ(Rows(), (IdList{1, 2}));
}

TEST_F(Commit, ThatMeetsItsOwnResentCopySucceedsOnce) {
  Once([](const auto& put) {
    Must(put());
    return put();
  });
  EXPECT_EQ(Must(Append({2})).version, 1);
  EXPECT_EQ(Rows(), (IdList{1, 2}));
}

TEST_F(Commit, ThatTimedOutUnsentIsSentAgain) {
  Once([](const auto&) { return Timeout(); });
  EXPECT_EQ(Must(Append({2})).version, 1);
  EXPECT_EQ(Rows(), (IdList{1, 2}));
}

TEST_F(Commit, ThatTimedOutAndLostMovesOn) {
  Once([&](const auto&) { return Append({3}).status() & Timeout(); });
  EXPECT_EQ(Must(Append({2})).version, 2);
  EXPECT_EQ(Rows(), (IdList{1, 2, 3}));
}

TEST_F(Commit, InDoubtSaysSoAndKeepsItsFiles) {
  store->on_commit = [&](const auto& put) {
    store->fails_reads = true;
    return put() & Timeout();
  };
  EXPECT_EQ(Outcome(Append({2})), "outcome_unknown");
  store->fails_reads = false;
  EXPECT_EQ(Rows(), (IdList{1, 2}));
}

TEST_F(Commit, ThatIsRefusedTakesItsFilesAway) {
  Once([](const auto&) { return MakeError(ErrorCode::kIo, "permission denied"); });
  EXPECT_EQ(Outcome(Append({2})), "io");
  EXPECT_EQ(store->data_files(), 1);
}

TEST_F(Commit, OfAnAppendOutlastsAnyContention) {
  int rivals = 0;
  bool is_rival = false;
  store->on_commit = [&](const auto& put) {
    if (!is_rival && rivals++ < 200) {
      is_rival = true;
      Must(Append({0}));
      is_rival = false;
    }
    return put();
  };
  EXPECT_EQ(Must(Append({2})).version, 201);
}

TEST_F(Commit, IsNotFailedByItsCheckpoint) {
  store->fails_checkpoints = true;
  for (int version = 1; version <= 10; ++version) EXPECT_EQ(Must(Append({0})).version, version);
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_NE(warnings[0].find("disk full"), std::string::npos);
}

TEST_F(Commit, DoesNotHappenOnceStopped) {
  const StopToken after_first_file([&] { return store->data_files() > 1; });
  EXPECT_EQ(Outcome(Append({2}, after_first_file)), "cancelled");
  EXPECT_EQ(store->data_files(), 1);
}

/// For the sanitizers: a remote store's work runs on other threads, and some in the background.
TEST_F(Commit, OfManyThreadsOnARemoteStoreAllLand) {
  store->remote = true;
  IdList expected(700'000);  // Too large a file to be read whole.
  std::ranges::generate(expected, [state = uint64_t{1}]() mutable {
    return static_cast<int64_t>((state = (state * 6364136223846793005U) + 1) | (1ULL << 63));
  });
  const DeltaTable table = Must(DeltaTable::Open("faulty://t", {.connection = connection}));
  Must(table.Write(*Ids(expected), {.mode = WriteMode::kOverwrite}));
  {
    std::vector<std::jthread> threads;
    for (int64_t thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&, thread] {
        for (int64_t i = 0; i < 8; ++i) Must(table.Write(*Ids({(thread * 8) + i})));
        EXPECT_EQ(Must(table.MergeKeyed(*Ids({thread * 8, 32}), {.keys = {"id"}})).rows_updated, 0);
        EXPECT_EQ(Must(table.Count({.filter = Sql{"abs(id) > 99"}})), 700'000);
      });
    }
  }
  FinishBackgroundWork();
  std::ranges::copy(Range(33), std::back_inserter(expected));
  std::ranges::sort(expected);
  EXPECT_TRUE(Rows() == expected);
  EXPECT_EQ(warnings, std::vector<std::string>());
}

TEST(Engine, FillsArrowsRegistryBeforeThreadsCanReadIt) {
  Must(Engine::Make({}));
  EXPECT_TRUE(arrow::compute::GetFunctionRegistry()->GetFunction("is_in").ok());
}

/// Makes a system call fail from now on, as it does on a file system that lacks it.
void Disable(uint32_t call, uint32_t error) {
  std::array<sock_filter, 4> filter = {
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{filter.size(), filter.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

TEST(LocalStore, NeverReplacesACommitWhateverTheMountLacks) {
  const TemporaryDirectory directory;
  const auto store = MakeLocalStore();
  const auto put = [&](const std::string& name, const char* text) {
    const Status status = store->PutIfAbsent(directory / name, text, Durability::kSynced);
    return std::string(status.ok() ? "ok" : NameOf(CodeOf(status))) + " " +
           store->Get(directory / name).ValueOr("nothing");
  };
  const auto check = [&](const std::string& name) {
    EXPECT_EQ(put(name, "first"), "ok first");
    EXPECT_EQ(put(name, "second"), "file_exists first");
  };
  // A filter holds for its own thread only.
  std::jthread([&] {
    Disable(SYS_linkat, EPERM);
    check("without links");
  }).join();
  std::jthread([&] {
    Disable(SYS_renameat2, EINVAL);
    check("without exclusive rename");
    Disable(SYS_linkat, EPERM);
    EXPECT_EQ(put("without both", "first"), "unsupported_feature nothing");
  }).join();
  EXPECT_EQ(Must(store->List(directory / "", "")).size(), 2);
}

}  // namespace
}  // namespace ebro::testing
