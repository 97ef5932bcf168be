#include <atomic>
#include <future>
#include <thread>

#include "support.h"

namespace ebro::testing {
namespace {

/// A memory store that calls `before_request` with the name of each request's method.
class HookedStore final : public ObjectStore {
 public:
  std::function<void(std::string_view method, const std::string& path)> before_request =
      [](auto, const auto&) {};
  const std::shared_ptr<ObjectStore> memory = MakeMemoryStore();

  bool is_remote() const override { return true; }

  Result<std::vector<ObjectInfo>> List(const std::string& path, std::string_view first) override {
    return Intercept("List", path).List(path, first);
  }
  Result<ObjectInfo> Stat(const std::string& path) override {
    return Intercept("Stat", path).Stat(path);
  }
  Result<std::string> Get(const std::string& path) override {
    return Intercept("Get", path).Get(path);
  }
  Result<std::unique_ptr<ObjectReader>> Open(const std::string& path, int64_t size) override {
    return Intercept("Open", path).Open(path, size);
  }
  Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) override {
    return Intercept("Create", path).Create(path);
  }
  Status Sync(const std::string& path, std::span<const std::string> paths) override {
    return Intercept("Sync", path).Sync(path, paths);
  }
  Status PutIfAbsent(const std::string& path, std::string_view bytes,
                     Durability durability) override {
    return Intercept("PutIfAbsent", path).PutIfAbsent(path, bytes, durability);
  }
  Status Put(const std::string& path, std::string_view bytes) override {
    return Intercept("Put", path).Put(path, bytes);
  }
  Status Delete(const std::string& path) override { return Intercept("Delete", path).Delete(path); }

 private:
  ObjectStore& Intercept(std::string_view method, const std::string& path) const {
    before_request(method, path);
    return *memory;
  }
};

/// From the first call of one method on, the store blocks until the test lets it go on.
class BlockedStore : public ::testing::TestWithParam<std::string> {
 protected:
  struct Gate {
    std::atomic<bool> is_armed = false;
    std::stop_source stop;
    std::promise<void> opening;
    std::shared_future<void> opened = opening.get_future().share();
  };

  BlockedStore() {
    store->before_request = [gate = gate, blocked = GetParam()](auto method, const auto&) {
      if (gate->is_armed && method == blocked) gate->stop.request_stop();
      if (gate->stop.stop_requested()) std::shared_future(gate->opened).wait();
    };
    Must(Write("test://t", *Ids({1, 2, 3}), {}, connection));
    FinishBackgroundWork();
  }

  const std::shared_ptr<HookedStore> store = std::make_shared<HookedStore>();
  const std::shared_ptr<Gate> gate = std::make_shared<Gate>();
  const Connection connection{Must(Engine::Make({.stores = {{"test", store}}}))};
};

TEST_P(BlockedStore, AStoppedDeleteReturnsAndReportsItsOutcome) {
  const DeltaTable table = Must(DeltaTable::Open("test://t", {.connection = connection}));
  gate->is_armed = true;
  const auto report = table.Delete(Sql{"id = 2"}, {}, gate->stop.get_token());
  gate->opening.set_value();
  const bool is_commit_sent = GetParam() == "PutIfAbsent";
  EXPECT_EQ(Outcome(report), is_commit_sent ? "outcome_unknown" : "cancelled");

  // The abandoned commit now succeeds, so its data file must have been kept.
  const std::vector<int64_t> expected =
      is_commit_sent ? std::vector<int64_t>{1, 3} : std::vector<int64_t>{1, 2, 3};
  while (is_commit_sent && Must(table.Count()) == 3) std::this_thread::yield();
  EXPECT_EQ(SortedIds(table), expected);
}

INSTANTIATE_TEST_SUITE_P(, BlockedStore,
                         ::testing::Values("List", "Open", "Create", "Sync", "PutIfAbsent"),
                         [](const auto& info) { return info.param; });

/// Each sleep takes a minute.
class FastClock final : public Clock {
 public:
  int64_t NowMs() override { return now_ms_; }
  void Sleep(std::chrono::microseconds /*duration*/) override { now_ms_ += 60'000; }

 private:
  std::atomic<int64_t> now_ms_ = 1'800'000'000'000;
};

TEST(CommitDeadline, EndsADeleteThatLosesEveryRaceButNotAnAppend) {
  const auto store = std::make_shared<HookedStore>();
  const Connection connection{Must(Engine::Make({.stores = {{"test", store}},
                                                 .clock = std::make_shared<FastClock>(),
                                                 .deterministic = true}))};
  Must(Write("test://t", *Ids({1, 2, 3}), {}, connection));
  const DeltaTable table = Must(DeltaTable::Open("test://t", {.connection = connection}));
  int remaining_loss_count = 40;
  store->before_request = [&](std::string_view method, const std::string& path) {
    if (method == "PutIfAbsent" && path.ends_with(".json") && remaining_loss_count-- > 0)
      Must(store->memory->Put(path, "{\"commitInfo\":{}}\n"));
  };
  EXPECT_EQ(Outcome(table.Delete(Sql{"id = 2"})), "conflict");
  EXPECT_GT(remaining_loss_count, 20);
  EXPECT_EQ(Outcome(table.Write(*Ids({4}))), "ok");
  EXPECT_EQ(SortedIds(table), (std::vector<int64_t>{1, 2, 3, 4}));
}

}  // namespace
}  // namespace ebro::testing
