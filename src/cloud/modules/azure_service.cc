#include <azure/identity.hpp>
#include <azure/storage/blobs.hpp>
#include <cstdlib>

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "base/error.h"
#include "cloud/module_loader.h"
#include "cloud/modules/azure_transport.h"
#include "cloud/service.h"

namespace ebro {
namespace {

namespace blobs = Azure::Storage::Blobs;
namespace credentials = Azure::Core::Credentials;
namespace identity = Azure::Identity;
using Transport = std::shared_ptr<Azure::Core::Http::HttpTransport>;

// The account that every copy of Azure's emulators has. Microsoft publishes its key.
constexpr const char* kEmulatorAccount = "devstoreaccount1";
constexpr const char* kEmulatorKey =
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

class FixedToken final : public credentials::TokenCredential {
 public:
  explicit FixedToken(std::string token)
      : TokenCredential("FixedToken"), token_(std::move(token)) {}

  credentials::AccessToken GetToken(const credentials::TokenRequestContext& /*request*/,
                                    const Azure::Core::Context& /*context*/) const override {
    return {token_, std::chrono::system_clock::now() + std::chrono::hours(24)};
  }

 private:
  std::string token_;
};

template <typename Options>
Options TokenOptions(const Settings& settings, const Transport& transport) {
  Options options;
  options.Transport.Transport = transport;
  options.Retry.MaxRetries = 3;
  if constexpr (requires { options.AuthorityHost; }) {
    if (settings.Has("authority_host")) options.AuthorityHost = settings["authority_host"];
  }
  return options;
}

std::shared_ptr<const credentials::TokenCredential> FindIdentity(const Settings& settings,
                                                                 const Transport& transport) {
  if (settings.Has("bearer_token")) return std::make_shared<FixedToken>(settings["bearer_token"]);
  if (settings.Has("client_secret")) {
    return std::make_shared<identity::ClientSecretCredential>(
        settings["tenant_id"], settings["client_id"], settings["client_secret"],
        TokenOptions<identity::ClientSecretCredentialOptions>(settings, transport));
  }
  if (settings.Has("federated_token_file")) {
    auto options = TokenOptions<identity::WorkloadIdentityCredentialOptions>(settings, transport);
    options.TenantId = settings["tenant_id"];
    options.ClientId = settings["client_id"];
    options.TokenFilePath = settings["federated_token_file"];
    return std::make_shared<identity::WorkloadIdentityCredential>(options);
  }
  if (settings.IsTrue("use_azure_cli")) return std::make_shared<identity::AzureCliCredential>();
  auto managed = TokenOptions<identity::ManagedIdentityCredentialOptions>(settings, transport);
  if (settings.Has("object_id")) {
    managed.IdentityId =
        identity::ManagedIdentityId::FromUserAssignedObjectId(settings["object_id"]);
  } else if (settings.Has("msi_resource_id")) {
    managed.IdentityId = identity::ManagedIdentityId::FromUserAssignedResourceId(
        Azure::Core::ResourceIdentifier(settings["msi_resource_id"]));
  } else if (settings.Has("client_id") && std::getenv("AZURE_CLIENT_CERTIFICATE_PATH") == nullptr) {
    managed.IdentityId =
        identity::ManagedIdentityId::FromUserAssignedClientId(settings["client_id"]);
  } else {
    return std::make_shared<identity::DefaultAzureCredential>(
        TokenOptions<credentials::TokenCredentialOptions>(settings, transport));
  }
  return std::make_shared<identity::ManagedIdentityCredential>(managed);
}

/// Tools hand out a shared access signature with and without its escapes.
std::string EncodedSignature(std::string_view token) {
  return absl::StrReplaceAll(absl::StripPrefix(token, "?"), {{"+", "%2B"}});
}

blobs::BlobServiceClient Connect(const Settings& settings, const std::string& account,
                                 const std::string& endpoint, std::unique_ptr<HttpClient> client) {
  blobs::BlobClientOptions options;
  options.Transport.Transport = MakeAzureTransport(std::move(client));
  options.Retry.MaxRetries = 0;
  if (settings.IsTrue("skip_signature")) return blobs::BlobServiceClient(endpoint, options);
  if (settings.Has("sas_token"))
    return blobs::BlobServiceClient(
        fmt::format("{}?{}", endpoint, EncodedSignature(settings["sas_token"])), options);
  if (settings.Has("account_key") ||
      (settings.IsTrue("use_emulator") && !settings.Has("bearer_token"))) {
    const std::string key = settings.Has("account_key") ? settings["account_key"] : kEmulatorKey;
    if (std::string ignored; !absl::Base64Unescape(key, &ignored))
      throw std::invalid_argument("the account key is not in base64");
    return blobs::BlobServiceClient(
        endpoint, std::make_shared<Azure::Storage::StorageSharedKeyCredential>(account, key),
        options);
  }
  return blobs::BlobServiceClient(endpoint, FindIdentity(settings, options.Transport.Transport),
                                  options);
}

template <typename Request>
std::invoke_result_t<Request> Catching(Request request) {
  try {
    return request();
  } catch (const Azure::Core::Http::TransportException& failure) {
    return Refusal::Make(0, "", failure.what());
  } catch (const Azure::Core::RequestFailedException& failure) {
    return Refusal::Make(static_cast<int>(failure.StatusCode), failure.ErrorCode, failure.Message);
  } catch (const credentials::AuthenticationException& failure) {
    throw StatusException(ErrorCode::kAccessDenied, failure.what());
  }
}

int64_t Millis(const Azure::DateTime& time) {
  return std::chrono::floor<std::chrono::milliseconds>(
             static_cast<std::chrono::system_clock::time_point>(time).time_since_epoch())
      .count();
}

/// With a hierarchical namespace, a directory is a blob of its own.
bool IsDirectory(const Azure::Storage::Metadata& metadata) {
  const auto mark = metadata.find("hdi_isfolder");
  return mark != metadata.end() && mark->second == "true";
}

Azure::Core::IO::MemoryBodyStream BodyOf(std::string_view bytes) {
  return Azure::Core::IO::MemoryBodyStream(
      reinterpret_cast<const uint8_t*>(bytes.empty() ? "" : bytes.data()), bytes.size());
}

class AzureService final : public Service {
 public:
  AzureService(blobs::BlobServiceClient client, std::string endpoint, bool is_official)
      : client_(std::move(client)), endpoint_(std::move(endpoint)), is_official_(is_official) {}

  std::string endpoint() const override { return endpoint_; }
  bool is_official() const override { return is_official_; }

  Result<Page> List(const Search& search) override {
    const auto& [prefix, first, token, most, is_deep] = search;
    blobs::ListBlobsOptions options{.Prefix = prefix.key,
                                    .PageSizeHint = most,
                                    .Include = blobs::Models::ListBlobsIncludeFlags::Metadata};
    if (!token.empty()) options.ContinuationToken = token;
    if (token.empty() && !first.empty()) options.StartFrom = first;
    const auto page_of = [](const auto& listed) -> Result<Page> {
      Page page{.next = listed.NextPageToken.ValueOr("")};
      for (const blobs::Models::BlobItem& blob : listed.Blobs) {
        if (!IsDirectory(blob.Details.Metadata))
          page.objects.push_back({blob.Name, blob.BlobSize, Millis(blob.Details.LastModified),
                                  Unquoted(blob.Details.ETag.ToString())});
      }
      return page;
    };
    return Catching([&] {
      const auto container = client_.GetBlobContainerClient(prefix.bucket);
      return is_deep ? page_of(container.ListBlobs(options))
                     : page_of(container.ListBlobsByHierarchy("/", options));
    });
  }

  Result<ObjectInfo> Head(const ObjectKey& object) override {
    return Catching([&]() -> Result<ObjectInfo> {
      const auto blob = BlobAt(object).GetProperties().Value;
      if (IsDirectory(blob.Metadata)) return Refusal::Make(404, "", "it is a directory");
      return ObjectInfo{"", blob.BlobSize, Millis(blob.LastModified),
                        Unquoted(blob.ETag.ToString())};
    });
  }

  Result<std::string> Get(const ObjectKey& object) override {
    return Catching([&]() -> Result<std::string> {
      const auto blob = BlobAt(object).Download().Value;
      if (IsDirectory(blob.Details.Metadata)) return Refusal::Make(404, "", "it is a directory");
      std::string bytes(blob.BodyStream->Length(), '\0');
      bytes.resize(
          blob.BodyStream->ReadToCount(reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()));
      return bytes;
    });
  }

  Result<int64_t> GetRange(const ObjectKey& object, int64_t offset,
                           std::span<uint8_t> out) override {
    return Catching([&]() -> Result<int64_t> {
      const auto blob =
          BlobAt(object)
              .Download({.Range = Azure::Core::Http::HttpRange{offset, std::ssize(out)}})
              .Value;
      if (blob.ContentRange.Offset != offset)
        return Error(ErrorCode::kIo, "the store at {} does not read by range", endpoint_);
      return blob.BodyStream->ReadToCount(out.data(), out.size());
    });
  }

  Result<std::string> Put(const ObjectKey& object, std::string_view bytes,
                          bool only_if_absent) override {
    blobs::UploadBlockBlobOptions options;
    if (only_if_absent) options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
    return Catching([&]() -> Result<std::string> {
      auto body = BodyOf(bytes);
      return Unquoted(BlobAt(object).Upload(body, options).Value.ETag.ToString());
    });
  }

  Status Delete(const ObjectKey& object) override {
    const Status status = Catching([&] {
      BlobAt(object).Delete();
      return Status::OK();
    });
    // Elsewhere there is no object at a directory's path, and so nothing to delete.
    const Refusal* refusal = Refusal::Of(status);
    return refusal != nullptr && refusal->code == "DirectoryIsNotEmpty"
               ? Refusal::Make(404, "", "it is a directory")
               : status;
  }

  Status StartUpload(Upload& /*upload*/) override { return Status::OK(); }

  Result<std::string> PutPart(const Upload& upload, int part, std::string_view bytes) override {
    return Catching([&]() -> Result<std::string> {
      std::string block =
          absl::Base64Escape(fmt::format("{:06}", part));  // All must be of one length.
      auto body = BodyOf(bytes);
      BlobAt(upload.object).StageBlock(block, body);
      return block;
    });
  }

  Status FinishUpload(const Upload& upload, const std::vector<std::string>& parts) override {
    return Catching([&] {
      BlobAt(upload.object).CommitBlockList(parts);
      return Status::OK();
    });
  }

  /// Blocks cannot be deleted, but a commit drops those that it does not list.
  Status AbortUpload(const Upload& upload) override {
    ARROW_RETURN_NOT_OK(FinishUpload(upload, {}));
    return Delete(upload.object);
  }

 private:
  blobs::BlockBlobClient BlobAt(const ObjectKey& object) const {
    return client_.GetBlobContainerClient(object.bucket).GetBlockBlobClient(object.key);
  }

  blobs::BlobServiceClient client_;
  std::string endpoint_;
  bool is_official_;
};

Result<std::unique_ptr<Service>> MakeAzureService(const Settings& settings) {
  const bool emulates = settings.IsTrue("use_emulator");
  const std::string account =
      emulates && !settings.Has("account_name") ? kEmulatorAccount : settings["account_name"];
  if (account.empty() && (!settings.Has("endpoint") || settings.Has("account_key"))) {
    return Error(
        ErrorCode::kInvalidArgument,
        "the storage account is not known; set azure_storage_account_name, or write the URI as "
        "abfss://container@account.dfs.core.windows.net/path");
  }
  std::string endpoint = settings["endpoint"];
  const bool is_official = endpoint.empty() && !emulates;
  if (is_official) {
    const char* domain =
        settings.IsTrue("use_fabric_endpoint") ? "fabric.microsoft.com" : "core.windows.net";
    endpoint =
        "https://" + (settings.Has("account_host") ? settings["account_host"]
                                                   : fmt::format("{}.blob.{}", account, domain));
  } else if (endpoint.empty()) {
    const char* server = std::getenv("AZURITE_BLOB_STORAGE_URL");
    endpoint = fmt::format(
        "{}/{}", absl::StripSuffix(server != nullptr ? server : "http://127.0.0.1:10000", "/"),
        account);
  }
  ARROW_RETURN_NOT_OK(CheckEndpoint(endpoint, emulates || settings.IsTrue("allow_http")));
  ARROW_ASSIGN_OR_RAISE(auto client, HttpClient::Make(settings));
  return std::make_unique<AzureService>(Connect(settings, account, endpoint, std::move(client)),
                                        endpoint, is_official);
}

}  // namespace

EBRO_EXPORT_MODULE_FACTORY(Service, MakeAzureService);

}  // namespace ebro
