#include <google/cloud/internal/oauth2_google_application_default_credentials_file.h>
#include <google/cloud/internal/rest_options.h>
#include <google/cloud/storage/client.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <arrow/util/uri.h>

#include "base/error.h"
#include "base/json.h"
#include "cloud/module_loader.h"
#include "cloud/service.h"

namespace ebro {
namespace {

namespace google_cloud = google::cloud;
namespace gcs = google::cloud::storage;

Status ToRefusal(const google_cloud::Status& status) {
  if (status.ok()) return Status::OK();
  const auto& details = status.error_info().metadata();
  int http = 0;
  if (const auto code = details.find("http_status_code"); code != details.end())
    std::ignore = absl::SimpleAtoi(code->second, &http);
  // Without a status from the server, a failure is the network's or comes of finding credentials.
  using enum google_cloud::StatusCode;
  static const std::map<google_cloud::StatusCode, int> usual = {
      {kNotFound, 404},         {kFailedPrecondition, 412}, {kOutOfRange, 416},
      {kUnauthenticated, 401},  {kPermissionDenied, 403},   {kInvalidArgument, 400},
      {kResourceExhausted, 429}};
  if (http == 0 && usual.contains(status.code())) http = usual.at(status.code());
  // That is OAuth's word for credentials that get no token.
  if (absl::StrContains(status.message(), "invalid_grant")) http = 401;
  std::string_view message = status.message();
  for (const std::string_view preamble : {"Permanent error, with a last message of ",
                                          "Retry policy exhausted, with a last message of "})
    message = absl::StripPrefix(message, preamble);
  return Refusal::Make(http, "", std::string(message));
}

ObjectInfo InfoOf(const gcs::ObjectMetadata& object) {
  return {object.name(), static_cast<int64_t>(object.size()),
          std::chrono::floor<std::chrono::milliseconds>(object.time_created().time_since_epoch())
              .count(),
          std::to_string(object.generation())};
}

class GoogleService final : public Service {
 public:
  GoogleService(google_cloud::Options options, std::string endpoint, bool may_lack_credentials)
      : client_(std::move(options)),
        endpoint_(std::move(endpoint)),
        may_lack_credentials_(may_lack_credentials) {}

  std::string endpoint() const override {
    return is_official() ? "Google Cloud Storage" : endpoint_;
  }
  bool is_official() const override { return endpoint_.empty(); }

  /// The SDK hides its page tokens, so ours is the key to go on from.
  Result<Page> List(const Search& search) override {
    const auto& [prefix, first, token, most, is_deep] = search;
    const std::string& start = token.empty() ? first : token;
    Page page;
    for (const auto& object : client_.ListObjects(
             prefix.bucket, gcs::Prefix(prefix.key),
             is_deep ? gcs::Delimiter() : gcs::Delimiter("/"), gcs::MaxResults(most),
             start.empty() ? gcs::StartOffset() : gcs::StartOffset(start))) {
      ARROW_RETURN_NOT_OK(Check(object.status()));
      if (object->name() < start) continue;
      if (std::ssize(page.objects) == most - 1) {
        page.next = object->name();
        break;
      }
      page.objects.push_back(InfoOf(*object));
    }
    return page;
  }

  Result<ObjectInfo> Head(const ObjectKey& object) override {
    const auto found = client_.GetObjectMetadata(object.bucket, object.key);
    ARROW_RETURN_NOT_OK(Check(found.status()));
    return InfoOf(*found);
  }

  Result<std::string> Get(const ObjectKey& object) override {
    gcs::ObjectReadStream stream = client_.ReadObject(object.bucket, object.key);
    std::string bytes;
    for (size_t piece = 16 << 10; stream.good(); piece = bytes.size()) {
      const size_t size = bytes.size();
      bytes.resize(size + piece);
      stream.read(bytes.data() + size, static_cast<std::streamsize>(piece));
      bytes.resize(size + stream.gcount());
    }
    ARROW_RETURN_NOT_OK(Check(stream.status()));
    return bytes;
  }

  Result<int64_t> GetRange(const ObjectKey& object, int64_t offset,
                           std::span<uint8_t> out) override {
    gcs::ObjectReadStream stream = client_.ReadObject(
        object.bucket, object.key, gcs::ReadRange(offset, offset + std::ssize(out)));
    stream.read(reinterpret_cast<char*>(out.data()), std::ssize(out));
    const int64_t count = stream.gcount();
    stream.peek();  // Only a stream that has seen its end gives its connection back.
    ARROW_RETURN_NOT_OK(Check(stream.status()));
    return count;
  }

  Result<std::string> Put(const ObjectKey& object, std::string_view bytes,
                          bool only_if_absent) override {
    const auto stored =
        client_.InsertObject(object.bucket, object.key, bytes,
                             only_if_absent ? gcs::IfGenerationMatch(0) : gcs::IfGenerationMatch());
    ARROW_RETURN_NOT_OK(Check(stored.status()));
    return InfoOf(*stored).etag;
  }

  Status Delete(const ObjectKey& object) override {
    return Check(client_.DeleteObject(object.bucket, object.key));
  }

  bool takes_parts_in_order() const override { return true; }

  /// A resumable upload. Only the SDK knows how much of a part has arrived, so here it retries.
  Status StartUpload(Upload& upload) override {
    const auto stream = std::make_shared<gcs::ObjectWriteStream>(
        client_.WriteObject(upload.object.bucket, upload.object.key, gcs::AutoFinalizeDisabled(),
                            google_cloud::Options().set<gcs::RetryPolicyOption>(
                                gcs::LimitedErrorCountRetryPolicy(10).clone())));
    ARROW_RETURN_NOT_OK(Check(stream->last_status()));
    upload.id = stream->resumable_session_id();
    upload.session = stream;
    return Status::OK();
  }

  Result<std::string> PutPart(const Upload& upload, int /*part*/, std::string_view bytes) override {
    StreamOf(upload) << bytes;
    ARROW_RETURN_NOT_OK(Finally(upload, StreamOf(upload).last_status()));
    return "";
  }

  Status FinishUpload(const Upload& upload, const std::vector<std::string>& /*parts*/) override {
    StreamOf(upload).Close();
    return Finally(upload, StreamOf(upload).metadata().status());
  }

  Status AbortUpload(const Upload& upload) override {
    std::move(StreamOf(upload)).Suspend();
    std::ignore = client_.DeleteResumableUpload(upload.id);  // Left alone, it expires in a week.
    return Status::OK();
  }

 private:
  /// The SDK's last resort is the machine's metadata service, whose absence it reports as it would
  /// the store's.
  Status Check(const google_cloud::Status& status) {
    Status refusal = ToRefusal(status);
    if (refusal.ok() || Refusal::Of(refusal)->http != 0) may_lack_credentials_ = false;
    if (!may_lack_credentials_) return refusal;
    return Error(ErrorCode::kAccessDenied,
                 "no Google credentials were given or found in a file, and asking the machine for "
                 "some failed ({}); give some, or for a public bucket set skip_signature",
                 refusal.message());
  }

  static gcs::ObjectWriteStream& StreamOf(const Upload& upload) {
    return *static_cast<gcs::ObjectWriteStream*>(upload.session.get());
  }

  /// A failure that must not be retried, without the upload's URL, which lets anybody write to it.
  static Status Finally(const Upload& upload, const google_cloud::Status& status) {
    if (status.ok()) return Status::OK();
    return Error(ErrorCode::kIo, "cannot upload {}/{}: {}", upload.object.bucket, upload.object.key,
                 absl::StrReplaceAll(status.message(), {{upload.id, "***"}}));
  }

  gcs::Client client_;
  std::string endpoint_;
  std::atomic<bool> may_lack_credentials_;
};

/// The JSON of a service account or the like; empty if the SDK is to look for credentials.
Result<std::string> ReadKey(const Settings& settings) {
  if (settings.Has("service_account_key")) return settings["service_account_key"];
  const std::string path = settings.Has("service_account") ? settings["service_account"]
                                                           : settings["application_credentials"];
  std::string key;
  if (!path.empty() && !std::getline(std::ifstream(path), key, '\0'))
    return Error(ErrorCode::kInvalidArgument,
                 "cannot read the file that holds the credentials; check its path");
  return key;
}

Result<std::shared_ptr<google_cloud::Credentials>> FindCredentials(
    const Settings& settings, const std::string& text, const Json& key,
    const google_cloud::Options& network) {
  if (settings.IsTrue("skip_signature") || key["disable_oauth"].boolean() == true)
    return google_cloud::MakeInsecureCredentials();
  if (settings.Has("bearer_token"))
    return google_cloud::MakeAccessTokenCredentials(
        settings["bearer_token"], std::chrono::system_clock::now() + std::chrono::years(1));
  if (key["private_key"].string())
    return google_cloud::MakeServiceAccountCredentials(text, network);
  if (key["type"].string() == "external_account")
    return google_cloud::MakeExternalAccountCredentials(text, network);
  const char* default_file = std::getenv("GOOGLE_APPLICATION_CREDENTIALS");
  if (text.empty() ||
      (default_file != nullptr && settings["application_credentials"] == default_file))
    return google_cloud::MakeGoogleDefaultCredentials(network);
  return Error(ErrorCode::kInvalidArgument,
               "the credentials are not the JSON of a service account or an external account; name "
               "any other kind in GOOGLE_APPLICATION_CREDENTIALS");
}

Result<std::unique_ptr<Service>> MakeGoogleService(const Settings& settings) {
  ARROW_ASSIGN_OR_RAISE(const std::string text, ReadKey(settings));
  const Json key = Json::Parse(text).ValueOr(Json());
  std::string endpoint =
      settings.Has("endpoint") ? settings["endpoint"] : key["gcs_base_url"].string().value_or("");
  // The SDK puts this variable before all else.
  const char* emulator = std::getenv("CLOUD_STORAGE_EMULATOR_ENDPOINT");
  if (emulator != nullptr) endpoint = emulator;
  if (settings.IsTrue("allow_invalid_certificates"))
    return Error(ErrorCode::kUnsupportedFeature,
                 "Google's SDK always checks certificates; name yours with ssl_cert_file");

  using namespace std::chrono_literals;
  const auto stall = std::chrono::ceil<std::chrono::seconds>(settings.stall_timeout());
  auto options =
      google_cloud::Options()
          .set<gcs::RetryPolicyOption>(gcs::LimitedErrorCountRetryPolicy(0).clone())
          .set<gcs::BackoffPolicyOption>(gcs::ExponentialBackoffPolicy(25ms, 2s, 2).clone())
          .set<gcs::ConnectionPoolSizeOption>(128)
          .set<gcs::EnableCurlSigpipeHandlerOption>(false)
          .set<gcs::UploadBufferSizeOption>(1 << 20)
          .set<gcs::TransferStallTimeoutOption>(stall)
          .set<gcs::DownloadStallTimeoutOption>(stall);
  if (!endpoint.empty()) {
    // As in delta-rs, an emulator needs no leave to be unencrypted. Credentials do, unless they
    // stay here.
    const bool is_anonymous =
        settings.IsTrue("skip_signature") || key["disable_oauth"].boolean() == true ||
        (emulator != nullptr && text.empty() && !settings.Has("bearer_token"));
    ARROW_RETURN_NOT_OK(CheckEndpoint(
        endpoint, is_anonymous || IsLoopback(endpoint) || settings.IsTrue("allow_http")));
    options.set<gcs::RestEndpointOption>(std::string(absl::StripSuffix(endpoint, "/")));
  }
  if (const std::string file = settings.certificate_file(); !file.empty())
    options.set<google_cloud::CARootsFilePathOption>(file);
  if (settings.Has("proxy_url")) {
    arrow::util::Uri proxy;
    if (!proxy.Parse(settings["proxy_url"]).ok())
      return Error(ErrorCode::kInvalidArgument, "proxy_url is not a URL");
    options.set<google_cloud::ProxyOption>(google_cloud::ProxyConfig()
                                               .set_scheme(proxy.scheme())
                                               .set_hostname(proxy.host())
                                               .set_port(proxy.port_text())
                                               .set_username(proxy.username())
                                               .set_password(proxy.password()));
  }
  // Requests for tokens take the same way out, and must not hang either.
  options.set<google_cloud::rest_internal::TransferStallTimeoutOption>(stall)
      .set<google_cloud::rest_internal::DownloadStallTimeoutOption>(stall);
  const bool is_given =
      !text.empty() || settings.Has("bearer_token") || settings.IsTrue("skip_signature");
  ARROW_ASSIGN_OR_RAISE(auto credentials, emulator != nullptr && !is_given
                                              ? google_cloud::MakeInsecureCredentials()
                                              : FindCredentials(settings, text, key, options));
  options.set<google_cloud::UnifiedCredentialsOption>(std::move(credentials));
  const bool has_only_the_machine =
      emulator == nullptr && !is_given &&
      !std::filesystem::exists(
          google_cloud::oauth2_internal::GoogleAdcFilePathFromWellKnownPathOrEmpty());
  return std::make_unique<GoogleService>(std::move(options), std::move(endpoint),
                                         has_only_the_machine);
}

}  // namespace

EBRO_EXPORT_MODULE_FACTORY(Service, MakeGoogleService);

}  // namespace ebro
