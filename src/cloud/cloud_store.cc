#include "cloud/cloud_store.h"

#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>

#include "base/object_tree.h"
#include "base/per_process.h"
#include "cloud/uploader.h"

namespace ebro {
namespace {

using Verb = Client::Verb;

constexpr int kPageSize = 1000;  // The most that S3 and Google give.

/// The endpoints and buckets that have been seen to refuse a second put of one key.
struct Trusted {
  std::mutex mutex;
  std::set<std::string> names;
};

Trusted& TrustedStores() {
  static auto* trusted = new PerProcess<Trusted>();
  return **trusted;
}

class CloudStore final : public ObjectStore, public std::enable_shared_from_this<CloudStore> {
 public:
  CloudStore(Settings settings, CredentialProvider credentials, const Surroundings& surroundings)
      : settings_(std::move(settings)),
        process_([this, surroundings, credentials = std::move(credentials)] {
          return std::make_unique<Process>(settings_, credentials, surroundings);
        }) {}

  bool is_remote() const override { return true; }

  Result<std::vector<ObjectInfo>> List(const std::string& directory,
                                       std::string_view first_name) override {
    ARROW_ASSIGN_OR_RAISE(auto objects, ListPages(directory, first_name, kPageSize, INT32_MAX));
    return std::move(objects).value_or(std::vector<ObjectInfo>());
  }

  Result<std::optional<std::vector<ObjectInfo>>> ListIfShort(
      const std::string& directory) override {
    constexpr int kShort = 100;
    return ListPages(directory, "", kShort, 1);
  }

  Result<std::vector<ObjectInfo>> ListTree(const std::string& directory,
                                           const Wanted& wanted) override {
    ARROW_ASSIGN_OR_RAISE(const ObjectKey prefix, KeyOf(directory + "/"));
    ObjectTree tree(wanted);
    ARROW_ASSIGN_OR_RAISE(auto objects,
                          Collect({.prefix = prefix, .most = kPageSize, .is_deep = true}, INT32_MAX,
                                  [&](std::string_view name) { return tree.Wants(name); }));
    return std::move(objects).value_or(std::vector<ObjectInfo>());
  }

  /// Only Azure has directories, and only with a hierarchical namespace.
  Result<bool> RemoveDirectory(const std::string& path) override {
    if (settings_.provider() != Provider::kAzure) return false;
    // Without one, the name may be that of a blob.
    const Status blob = Stat(path).status();
    if (!Is(blob, ErrorCode::kFileNotFound)) return blob.ok() ? Result<bool>(false) : blob;
    ARROW_ASSIGN_OR_RAISE(const ObjectKey object, KeyOf(path));
    return Erase(object);
  }

  Result<ObjectInfo> Stat(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const ObjectKey object, KeyOfStored(path));
    ARROW_ASSIGN_OR_RAISE(ObjectInfo info,
                          client().Ask<ObjectInfo>(Verb::kRead, object,
                                                   [&](Service& it) { return it.Head(object); }));
    info.name = path.substr(path.rfind('/') + 1);
    return info;
  }

  Result<std::string> Get(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const ObjectKey object, KeyOfStored(path));
    return client().Ask<std::string>(Verb::kRead, object,
                                     [&](Service& it) { return it.Get(object); });
  }

  Result<std::unique_ptr<ObjectReader>> Open(const std::string& path, int64_t size_hint) override {
    ARROW_ASSIGN_OR_RAISE(ObjectKey object, KeyOfStored(path));
    if (size_hint <= 0) {
      ARROW_ASSIGN_OR_RAISE(const ObjectInfo info, Stat(path));
      size_hint = info.size;
    }
    return std::make_unique<Reader>(shared_from_this(), std::move(object), size_hint);
  }

  Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(ObjectKey object, KeyOf(path));
    return process_->uploader.Create(path, std::move(object));
  }

  Status Sync(const std::string& directory, std::span<const std::string> paths) override {
    for (const std::string& path : paths)
      ARROW_RETURN_NOT_OK(process_->uploader.Await(fmt::format("{}/{}", directory, path)));
    return Status::OK();
  }

  Status PutIfAbsent(const std::string& path, std::string_view bytes,
                     Durability durability) override {
    return Claim(path, bytes, durability).status();
  }

  Result<std::string> Claim(const std::string& path, std::string_view bytes,
                            Durability /*durability*/) override {
    ARROW_ASSIGN_OR_RAISE(const ObjectKey object, KeyOf(path));
    ARROW_RETURN_NOT_OK(CheckConditions(object));
    return Send(Verb::kClaim, object, bytes);
  }

  Status Put(const std::string& path, std::string_view bytes) override {
    ARROW_ASSIGN_OR_RAISE(const ObjectKey object, KeyOf(path));
    return Send(Verb::kWrite, object, bytes).status();
  }

  Status Delete(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const ObjectKey object, KeyOf(path));
    process_->uploader.Forget(path);
    return Erase(object).status();
  }

 private:
  struct Process {
    Process(const Settings& settings, const CredentialProvider& credentials,
            const Surroundings& surroundings)
        : client(settings, credentials, surroundings) {}

    Client client;
    Uploader uploader{client};
    std::mutex probing;
  };

  class Reader final : public ObjectReader {
   public:
    Reader(std::shared_ptr<CloudStore> store, ObjectKey object, int64_t size)
        : store_(std::move(store)), object_(std::move(object)), size_(size) {}

    int64_t size() const override { return size_; }

    Status ReadAt(int64_t offset, std::span<uint8_t> out) const override {
      // A service may give less than was asked for. Past the end it gives nothing.
      while (!out.empty()) {
        ARROW_ASSIGN_OR_RAISE(const int64_t count,
                              store_->client().Ask<int64_t>(
                                  Verb::kRead, object_, [&](Service& it) -> Result<int64_t> {
                                    Result<int64_t> got = it.GetRange(object_, offset, out);
                                    const Refusal* refusal = Refusal::Of(got.status());
                                    return refusal != nullptr && refusal->http == 416 ? 0 : got;
                                  }));
        if (count == 0)
          return Error(ErrorCode::kCorruptTable, "{}/{} is too short: it lacks byte {}",
                       object_.bucket, object_.key, offset);
        offset += count;
        out = out.subspan(count);
      }
      return Status::OK();
    }

   private:
    std::shared_ptr<CloudStore> store_;
    ObjectKey object_;
    int64_t size_;
  };

  Client& client() { return process_->client; }

  Result<ObjectKey> KeyOf(const std::string& path) const {
    const size_t slash = std::min(path.find('/'), path.size());
    const std::string authority = path.substr(0, slash);
    // In Azure's URIs, the container may be followed by its account's host.
    const size_t at = std::min(authority.find('@'), authority.size());
    const std::string host = authority.substr(std::min(at + 1, authority.size()));
    const bool is_ours =
        at == authority.size() || (settings_.provider() == Provider::kAzure &&
                                   host.starts_with(settings_["account_name"] + "."));
    const std::string bucket = authority.substr(0, at);
    // The name may become a part of the host's.
    const auto is_plain = [](char it) {
      return absl::ascii_isalnum(it) || std::string_view("-._$").contains(it);
    };
    if (!is_ours || bucket.empty() || !std::ranges::all_of(bucket, is_plain))
      return Error(ErrorCode::kUnsupportedFeature,
                   "'{}' is not a bucket or container of the table's own store", authority);
    return ObjectKey{bucket, path.substr(std::min(slash + 1, path.size()))};
  }

  /// For reading, which must come after our own upload.
  Result<ObjectKey> KeyOfStored(const std::string& path) {
    ARROW_RETURN_NOT_OK(process_->uploader.Await(path));
    return KeyOf(path);
  }

  /// Unset if there are more pages than that.
  Result<std::optional<std::vector<ObjectInfo>>> ListPages(const std::string& directory,
                                                           std::string_view first_name,
                                                           int page_size, int most_pages) {
    ARROW_ASSIGN_OR_RAISE(const ObjectKey prefix, KeyOf(directory + "/"));
    const std::string first = first_name.empty() ? "" : prefix.key + std::string(first_name);
    // Some services ignore where to start, and some tools mark a directory with an object.
    return Collect({prefix, first, "", page_size}, most_pages, [&](std::string_view name) {
      return name >= first_name && !name.empty() && !name.contains('/');
    });
  }

  Result<std::optional<std::vector<ObjectInfo>>> Collect(Service::Search search, int most_pages,
                                                         const Wanted& wanted) {
    const ObjectKey& prefix = search.prefix;
    std::vector<ObjectInfo> objects;
    do {
      if (most_pages-- == 0) return std::nullopt;
      auto page = client().Ask<Service::Page>(Verb::kList, prefix,
                                              [&](Service& it) { return it.List(search); });
      if (Is(page.status(), ErrorCode::kFileNotFound)) break;
      ARROW_RETURN_NOT_OK(page);
      for (ObjectInfo& object : page->objects) {
        if (!object.name.starts_with(prefix.key)) continue;
        object.name.erase(0, prefix.key.size());
        if (wanted(object.name)) objects.push_back(std::move(object));
      }
      if (!search.token.empty() && page->next == search.token)
        return Error(ErrorCode::kIo, "the listing of {}/{} does not move on", prefix.bucket,
                     prefix.key);
      search.token = std::move(page->next);
    } while (!search.token.empty());
    std::ranges::sort(objects, {}, &ObjectInfo::name);
    return objects;
  }

  Result<std::string> Send(Verb verb, const ObjectKey& object, std::string_view bytes) {
    return client().Ask<std::string>(
        verb, object, [&](Service& it) { return it.Put(object, bytes, verb == Verb::kClaim); });
  }

  /// Yields false if the service says that there was none.
  Result<bool> Erase(const ObjectKey& object) {
    const Status status =
        client().Call(Verb::kDelete, object, [&](Service& it) { return it.Delete(object); });
    if (status.ok() || Is(status, ErrorCode::kFileNotFound)) return status.ok();
    return status;
  }

  /// Some stores that speak a provider's protocol take a conditional put for a plain one. That is
  /// tried once for each process and bucket, with an object of no worth beside `object`.
  Status CheckConditions(const ObjectKey& object) {
    ARROW_ASSIGN_OR_RAISE(const auto session, client().Current());
    if (session->service->is_official()) return Status::OK();
    const std::string name = session->service->endpoint() + "/" + object.bucket;
    std::lock_guard probing(process_->probing);
    Trusted& trusted = TrustedStores();
    if (std::lock_guard lock(trusted.mutex); trusted.names.contains(name)) return Status::OK();

    const ObjectKey probe{
        object.bucket,
        fmt::format("{}.{:016x}.tmp", object.key.substr(0, object.key.rfind('/') + 1),
                    client().surroundings().random())};
    Status second = Send(Verb::kClaim, probe, "first").status();
    if (second.ok()) second = Send(Verb::kClaim, probe, "second").status();
    std::ignore = Erase(probe);
    if (second.ok()) {
      return Error(ErrorCode::kUnsupportedFeature,
                   "the store at {} ignores conditional puts, so one commit could replace another; "
                   "it can only be read",
                   session->service->endpoint());
    }
    // Whatever became of the probe, the object itself has not been sent.
    if (Is(second, ErrorCode::kOutcomeUnknown)) return MakeError(ErrorCode::kIo, second.message());
    if (!Is(second, ErrorCode::kFileExists)) return second;
    std::lock_guard lock(trusted.mutex);
    trusted.names.insert(name);
    return Status::OK();
  }

  const Settings settings_;
  PerProcess<Process> process_;
};

}  // namespace

std::shared_ptr<ObjectStore> MakeCloudStore(Settings settings, CredentialProvider credentials,
                                            const Surroundings& surroundings) {
  return std::make_shared<CloudStore>(std::move(settings), std::move(credentials), surroundings);
}

}  // namespace ebro
