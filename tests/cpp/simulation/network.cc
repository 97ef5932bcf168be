#include <fmt/format.h>

#include "cloud/cloud_store.h"
#include "cloud/service.h"
#include "world.h"

namespace ebro::simulation {
namespace {

/// A service that keeps its objects in a memory store, as one process reaches it.
class Link final : public Service {
 public:
  Link(Scheduler& scheduler, std::shared_ptr<ObjectStore> objects, Life& life, Bug bug)
      : scheduler_(scheduler), objects_(std::move(objects)), life_(life), bug_(bug) {}

  std::string endpoint() const override { return "the simulated service"; }
  bool is_official() const override { return true; }

  Result<Page> List(const Search& search) override {
    const std::string start = search.token.empty() ? search.first : search.token;
    const size_t page_size = scheduler_.OneIn(4) ? 4 : 1000;
    return Request<Page>(
        "list", search.prefix, [=](ObjectStore& objects, std::string path) -> Result<Page> {
          path.pop_back();
          Page page;
          ARROW_ASSIGN_OR_RAISE(page.objects,
                                search.is_deep ? objects.ListTree(path, [](auto) { return true; })
                                               : objects.List(path, ""));
          for (ObjectInfo& object : page.objects) object.name.insert(0, search.prefix.key);
          std::erase_if(page.objects,
                        [&](const ObjectInfo& object) { return object.name < start; });
          if (page.objects.size() > page_size) page.next = page.objects[page_size].name;
          page.objects.resize(std::min(page_size, page.objects.size()));
          return page;
        });
  }

  Result<ObjectInfo> Head(const ObjectKey& object) override {
    return Request<ObjectInfo>("stat", object, [](ObjectStore& objects, const std::string& path) {
      return objects.Stat(path);
    });
  }

  Result<std::string> Get(const ObjectKey& object) override {
    if (bug_ == Bug::kNoReadBack && std::exchange(refused_, "") == object.key)
      return R"({"commitInfo":{}})";
    return Request<std::string>("get", object, [](ObjectStore& objects, const std::string& path) {
      return objects.Get(path);
    });
  }

  Result<int64_t> GetRange(const ObjectKey& object, int64_t offset,
                           std::span<uint8_t> out) override {
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, Get(object));
    if (out.size() > 1 && scheduler_.OneIn(10)) {
      scheduler_.Note("fault: short read");
      out = out.first(1 + scheduler_.Below(std::ssize(out) - 1));
    }
    return bytes.copy(reinterpret_cast<char*>(out.data()), out.size(),
                      std::min<size_t>(offset, bytes.size()));
  }

  Result<std::string> Put(const ObjectKey& object, std::string_view bytes,
                          bool only_if_absent) override {
    const bool is_commit = TimedStore::IsCommit(object.key);
    if (bug_ == Bug::kNoRestamping && is_commit)
      bytes = first_texts_.try_emplace(TransactionOf(bytes), bytes).first->second;
    auto tag = Request<std::string>(
        only_if_absent ? "claim" : "put", object,
        [=, bytes = std::string(bytes)](ObjectStore& objects,
                                        const std::string& path) -> Result<std::string> {
          ARROW_RETURN_NOT_OK(only_if_absent ? objects.PutIfAbsent(path, bytes, Durability::kSynced)
                                             : objects.Put(path, bytes));
          return objects.Stat(path)->etag;
        });
    refused_ = is_commit && !tag.ok() ? object.key : "";
    return tag;
  }

  Status Delete(const ObjectKey& object) override {
    return Request<bool>("delete", object,
                         [](ObjectStore& objects, const std::string& path) -> Result<bool> {
                           return objects.Delete(path).ok();
                         })
        .status();
  }

  // The workload's files are far smaller than a part.
  Status StartUpload(Upload& /*upload*/) override { return Status::NotImplemented(""); }
  Result<std::string> PutPart(const Upload& /*upload*/, int /*part*/,
                              std::string_view /*bytes*/) override {
    return Status::NotImplemented("");
  }
  Status FinishUpload(const Upload& /*upload*/,
                      const std::vector<std::string>& /*parts*/) override {
    return Status::NotImplemented("");
  }
  Status AbortUpload(const Upload& /*upload*/) override { return Status::NotImplemented(""); }

 private:
  static std::string TransactionOf(std::string_view commit) {
    return std::string(commit.substr(commit.find("\"txnId\""), 45));
  }

  bool Strikes(std::string_view fault, int64_t one_in) {
    if (!scheduler_.OneIn(one_in)) return false;
    scheduler_.Note(fault, life_.name);
    return true;
  }

  template <typename T>
  Result<T> Request(std::string_view call, const ObjectKey& object,
                    const std::function<Result<T>(ObjectStore&, const std::string&)>& serve) {
    const Status silence = Refusal::Make(0, "", "no answer");
    if (life_.has_crashed) return MakeError(ErrorCode::kIo, "crashed");
    const bool writes = call == "claim" || call == "put" || call == "delete";
    const auto arrive = [serve, objects = objects_, path = object.bucket + "/" + object.key] {
      return serve(*objects, path);
    };
    const auto arrive_later = [&] {
      scheduler_.PutOff(scheduler_.Below(scheduler_.OneIn(5) ? 100'000'000 : 300'000),
                        [arrive] { std::ignore = arrive(); });
    };

    scheduler_.Sleep(scheduler_.Below(scheduler_.OneIn(50) ? 1'500'000 : 20'000));
    scheduler_.Note(call, life_.name + " " + object.key);
    if (scheduler_.now_micros() < down_until_ || Strikes("fault: lost request", 60)) return silence;
    if (Strikes("fault: throttling", 40))
      return Refusal::Make(503, "SlowDown", "too many requests");
    if (Strikes("fault: outage", call == "claim" ? 60 : 1000))
      down_until_ = scheduler_.now_micros() + scheduler_.Below(400'000'000);
    life_.has_crashed = life_.has_crashed || Strikes("fault: crash", 300);
    const bool is_cut_off = life_.has_crashed || scheduler_.now_micros() < down_until_;
    if (writes && Strikes("fault: late write", is_cut_off ? 2 : 25)) {
      arrive_later();
      return silence;
    }
    Result<T> answer = arrive();
    if (writes && Strikes("fault: duplicated write", 25)) arrive_later();
    scheduler_.Sleep(scheduler_.Below(20'000));
    if (is_cut_off || Strikes("fault: lost reply", writes ? 12 : 60)) return silence;
    if (answer.ok()) return answer;
    return Refusal::Make(CodeOf(answer.status()) == ErrorCode::kFileExists ? 412 : 404, "",
                         "refused");
  }

  Scheduler& scheduler_;
  std::shared_ptr<ObjectStore> objects_;
  Life& life_;
  Bug bug_;
  int64_t down_until_ = 0;

  // For the planted bugs.
  std::string refused_;
  std::map<std::string, std::string> first_texts_;
};

class Network final : public World {
 public:
  Network(Scheduler& scheduler, Bug bug) : scheduler_(scheduler), bug_(bug) {}

  std::string root() const override { return "bucket/table"; }
  std::shared_ptr<TimedStore> faultless() override { return objects_; }

  std::shared_ptr<ObjectStore> StoreFor(Life& life, const std::shared_ptr<Clock>& clock) override {
    return MakeCloudStore(Settings(Provider::kS3), nullptr,
                          {.clock = clock,
                           .random = [this] { return scheduler_.Random(); },
                           .requests = &no_threads_,
                           .connect =
                               [this, &life](const Settings&) {
                                 return std::make_unique<Link>(scheduler_, objects_, life, bug_);
                               }});
  }

 private:
  Scheduler& scheduler_;
  Bug bug_;
  Executor no_threads_{0};
  std::shared_ptr<TimedStore> objects_ =
      std::make_shared<TimedStore>(scheduler_, MakeMemoryStore());
};

}  // namespace

std::unique_ptr<World> MakeNetwork(Scheduler& scheduler, Bug bug) {
  return std::make_unique<Network>(scheduler, bug);
}

}  // namespace ebro::simulation
