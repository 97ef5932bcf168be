#include "cloud/cloud.h"

#include <algorithm>
#include <mutex>

#include <absl/strings/str_replace.h>

#include "base/error.h"
#include "base/per_process.h"
#include "cloud/cloud_store.h"
#include "cloud/module_loader.h"

namespace ebro {
namespace {

struct RegisteredStore {
  Provider provider;
  std::string_view module;
  std::initializer_list<std::string_view> schemes;
};

constexpr RegisteredStore kStoreRegistry[] = {
    {Provider::kS3, "ebro_s3", {"s3", "s3a"}},
    {Provider::kAzure, "ebro_azure", {"az", "azure", "adl", "abfs", "abfss", "wasb", "wasbs"}},
    {Provider::kGoogle, "ebro_gcs", {"gs"}},
};

struct OpenStores {
  std::mutex mutex;
  std::map<Settings, std::shared_ptr<ObjectStore>> by_settings;
};

/// Takes the account from a host such as account.dfs.core.windows.net. Its Blob endpoint serves
/// accounts with and without a hierarchical namespace.
Status TakeAzureAccount(std::string_view host, Settings& settings) {
  const std::string account(host.substr(0, host.find('.')));
  const std::string_view rest = host.substr(account.size());
  if (account.empty() || (!rest.starts_with(".dfs.") && !rest.starts_with(".blob.")))
    return Error(ErrorCode::kInvalidArgument,
                 "the URI's host must be like account.dfs.core.windows.net");
  settings.Set("account_name", account);
  if (!settings.Has("endpoint") && !settings.IsTrue("use_emulator"))
    settings.Set("account_host", account + absl::StrReplaceAll(rest, {{".dfs.", ".blob."}}));
  return Status::OK();
}

}  // namespace

std::optional<Provider> ProviderOf(std::string_view scheme) {
  for (const RegisteredStore& store : kStoreRegistry) {
    if (std::ranges::contains(store.schemes, scheme)) return store.provider;
  }
  return std::nullopt;
}

Result<std::unique_ptr<Service>> ConnectService(const Settings& settings) {
  return MakeFromModule<Service>(
      std::ranges::find(kStoreRegistry, settings.provider(), &RegisteredStore::provider)->module,
      settings);
}

Result<std::shared_ptr<ObjectStore>> OpenCloudStore(Provider provider, std::string_view authority,
                                                    const Connection& connection) {
  ARROW_ASSIGN_OR_RAISE(Settings settings, Settings::Resolve(provider, connection.storage_options));
  if (const size_t at = authority.find('@'); at != authority.npos && provider == Provider::kAzure)
    ARROW_RETURN_NOT_OK(TakeAzureAccount(authority.substr(at + 1), settings));
  // Each bucket gets a store of its own, as each may be in another region.
  settings.Set("bucket", std::string(authority));
  if (connection.credentials) return MakeCloudStore(std::move(settings), connection.credentials);

  constexpr size_t kMostStores = 32;  // Credentials that rotate would add one each time.
  static auto* stores = new PerProcess<OpenStores>();
  OpenStores& open = **stores;
  std::lock_guard lock(open.mutex);
  if (open.by_settings.size() > kMostStores)
    std::erase_if(open.by_settings,
                  [](const auto& entry) { return entry.second.use_count() == 1; });
  std::shared_ptr<ObjectStore>& store = open.by_settings[settings];
  if (!store) store = MakeCloudStore(std::move(settings), nullptr);
  return store;
}

}  // namespace ebro
