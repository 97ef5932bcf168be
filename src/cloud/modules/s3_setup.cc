#include "cloud/modules/s3_setup.h"

#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>
#include <aws/sts/model/AssumeRoleWithWebIdentityRequest.h>

#include <atomic>
#include <fstream>
#include <mutex>

#include <absl/strings/str_split.h>
#include <arrow/util/uri.h>

#include "base/error.h"
#include "cloud/service.h"

namespace ebro {
namespace {

using Aws::Auth::AWSCredentials;
using CredentialsPtr = std::shared_ptr<Aws::Auth::AWSCredentialsProvider>;

/// The SDK is never shut down: other threads may use it while the process exits.
void StartSdk() {
  static std::once_flag once;
  std::call_once(once, [] {
    Aws::SDKOptions options;
    options.httpOptions.compliantRfc3986Encoding = true;
    options.httpOptions.preservePathSeparators = true;
    // Its own event loop would be waited for at exit, which never ends in the child of a fork.
    options.ioOptions.clientBootstrap_create_fn = [] {
      static auto* loop = new Aws::Crt::Io::EventLoopGroup(1);
      static auto* resolver = new Aws::Crt::Io::DefaultHostResolver(*loop, 8, 30);
      static auto* bootstrap = new Aws::Crt::Io::ClientBootstrap(*loop, *resolver);
      return std::shared_ptr<Aws::Crt::Io::ClientBootstrap>(bootstrap, [](auto*) {});
    };
    Aws::InitAPI(options);
  });
}

/// A role's credentials from STS, renewed before they expire. The SDK's provider for web identities
/// needs its event loop, which a forked child lacks, and takes no endpoint.
class RoleCredentials final : public Aws::Auth::AWSCredentialsProvider {
 public:
  /// Without a token file, the role is assumed with the credentials of `sts`.
  RoleCredentials(std::unique_ptr<Aws::STS::STSClient> sts, std::string role, std::string session,
                  std::string token_file)
      : sts_(std::move(sts)),
        role_(std::move(role)),
        session_(std::move(session)),
        token_file_(std::move(token_file)) {}

  /// Throws if the role is refused, which the SDK would take as leave to go on unsigned.
  AWSCredentials GetAWSCredentials() override {
    std::lock_guard lock(mutex_);
    if (Aws::Utils::DateTime::CurrentTimeMillis() < renew_at_ms_) return credentials_;
    if (token_file_.empty()) {
      Take(sts_->AssumeRole(
          Aws::STS::Model::AssumeRoleRequest().WithRoleArn(role_).WithRoleSessionName(session_)));
    } else {
      std::string token;
      if (!(std::ifstream(token_file_) >> token))
        throw StatusException(ErrorCode::kAccessDenied,
                              "cannot read the web identity token in " + token_file_);
      Take(sts_->AssumeRoleWithWebIdentity(Aws::STS::Model::AssumeRoleWithWebIdentityRequest()
                                               .WithRoleArn(role_)
                                               .WithRoleSessionName(session_)
                                               .WithWebIdentityToken(token)));
    }
    return credentials_;
  }

 private:
  template <typename Outcome>
  void Take(const Outcome& outcome) {
    const int64_t now = Aws::Utils::DateTime::CurrentTimeMillis();
    if (!outcome.IsSuccess()) {
      if (now < expires_ms_) return;
      throw StatusException(
          ErrorCode::kAccessDenied,
          fmt::format("cannot assume the role {}: {} {}", role_,
                      outcome.GetError().GetExceptionName(), outcome.GetError().GetMessage()));
    }
    const auto& given = outcome.GetResult().GetCredentials();
    credentials_ = {given.GetAccessKeyId(), given.GetSecretAccessKey(), given.GetSessionToken()};
    expires_ms_ = given.GetExpiration().Millis();
    renew_at_ms_ = expires_ms_ - std::min<int64_t>((expires_ms_ - now) / 2, 5 * 60'000);
  }

  std::unique_ptr<Aws::STS::STSClient> sts_;
  std::string role_;
  std::string session_;
  std::string token_file_;
  std::mutex mutex_;
  AWSCredentials credentials_;
  int64_t renew_at_ms_ = 0;
  int64_t expires_ms_ = 0;
};

Result<CredentialsPtr> AssumeRole(const Settings& settings,
                                  Aws::Client::ClientConfiguration configuration,
                                  const CredentialsPtr& caller, const std::string& role,
                                  const std::string& token_file) {
  configuration.endpointOverride = settings["endpoint_url_sts"];
  if (settings.Has("endpoint_url_sts"))
    ARROW_RETURN_NOT_OK(CheckEndpoint(settings["endpoint_url_sts"], settings.IsTrue("allow_http")));
  configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(3);
  return std::make_shared<RoleCredentials>(
      std::make_unique<Aws::STS::STSClient>(caller, configuration), role,
      settings.Has("role_session_name") ? settings["role_session_name"] : "ebro", token_file);
}

/// The SDK's own chain, which would go on unsigned if it found nothing.
class ChainCredentials final : public Aws::Auth::AWSCredentialsProvider {
 public:
  explicit ChainCredentials(const Aws::Client::ClientConfiguration& configuration)
      : chain_(configuration.credentialProviderConfig) {}

  AWSCredentials GetAWSCredentials() override {
    // An instance's metadata service gets one second, and now and then needs more.
    for (int tries = has_found_ ? 5 : 1; tries > 0; --tries) {
      if (AWSCredentials found = chain_.GetAWSCredentials(); !found.IsEmpty()) {
        has_found_ = true;
        return found;
      }
    }
    throw StatusException(
        ErrorCode::kAccessDenied,
        "no AWS credentials were found; give some, or for a public bucket set the storage option "
        "skip_signature");
  }

 private:
  Aws::Auth::DefaultAWSCredentialsProviderChain chain_;
  std::atomic<bool> has_found_ = false;
};

/// The SDK's chain does not know profiles that assume a role. An empty name is the default one.
Result<CredentialsPtr> ProfileCredentials(const Settings& settings,
                                          Aws::Client::ClientConfiguration configuration,
                                          const std::string& name, int depth) {
  constexpr int kLongestChain = 8;
  const std::string wanted = name.empty() ? "default" : name;
  const bool is_configured = Aws::Config::HasCachedConfigProfile(wanted);
  CredentialsPtr keys =
      std::make_shared<Aws::Auth::ProfileConfigFileAWSCredentialsProvider>(wanted.c_str());
  const bool has_keys = !keys->GetAWSCredentials().IsEmpty();
  const auto profile = is_configured ? Aws::Config::GetCachedConfigProfile(wanted)
                                     : Aws::Config::GetCachedCredentialsProfile(wanted);
  if (!profile.GetRoleArn().empty() && (depth == 0 || !has_keys) &&
      profile.GetValue("web_identity_token_file").empty()) {
    if (depth == kLongestChain)
      return Error(ErrorCode::kInvalidArgument, "the AWS profile '{}' is its own source", wanted);
    const std::string& source = profile.GetSourceProfile();
    ARROW_ASSIGN_OR_RAISE(const CredentialsPtr caller,
                          source.empty()
                              ? std::make_shared<ChainCredentials>(configuration)
                              : ProfileCredentials(settings, configuration, source, depth + 1));
    return AssumeRole(settings, configuration, caller, profile.GetRoleArn(), "");
  }
  // The chain would put keys in the environment before a profile that is asked for by name.
  if (!name.empty() && has_keys) return keys;
  if (!name.empty() && !is_configured && !Aws::Config::HasCachedCredentialsProfile(name))
    return Error(ErrorCode::kInvalidArgument, "there is no AWS profile '{}'", name);
  if (!name.empty()) configuration.credentialProviderConfig.profile = name;
  return std::make_shared<ChainCredentials>(configuration);
}

Result<CredentialsPtr> OwnCredentials(const Settings& settings,
                                      const Aws::Client::ClientConfiguration& configuration) {
  CredentialsPtr anonymous = std::make_shared<Aws::Auth::AnonymousAWSCredentialsProvider>();
  if (settings.IsTrue("skip_signature")) return anonymous;
  if (settings.Has("access_key_id") != settings.Has("secret_access_key"))
    return Error(ErrorCode::kInvalidArgument,
                 "give both aws_access_key_id and aws_secret_access_key, or neither");
  if (settings.Has("access_key_id")) {
    return std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(
        settings["access_key_id"], settings["secret_access_key"], settings["session_token"]);
  }
  if (settings.Has("web_identity_token_file") && settings.Has("role_arn"))
    return AssumeRole(settings, configuration, anonymous, settings["role_arn"],
                      settings["web_identity_token_file"]);
  return ProfileCredentials(settings, configuration, settings["profile"], 0);
}

Status UseProxy(const Settings& settings, Aws::Client::ClientConfiguration& configuration) {
  configuration.allowSystemProxy = true;
  if (!settings.Has("proxy_url")) return Status::OK();
  arrow::util::Uri proxy;
  if (!proxy.Parse(settings["proxy_url"]).ok())
    return Error(ErrorCode::kInvalidArgument, "proxy_url is not a URL");
  const bool is_secure = proxy.scheme() == "https";
  configuration.proxyScheme = is_secure ? Aws::Http::Scheme::HTTPS : Aws::Http::Scheme::HTTP;
  configuration.proxyHost = proxy.host();
  configuration.proxyPort = proxy.port() > 0 ? proxy.port() : is_secure ? 443 : 80;
  configuration.proxyUserName = proxy.username();
  configuration.proxyPassword = proxy.password();
  const std::vector<std::string> direct =
      absl::StrSplit(settings["proxy_excludes"], absl::ByAnyChar(", "), absl::SkipEmpty());
  configuration.nonProxyHosts = Aws::Utils::Array<Aws::String>(direct.data(), direct.size());
  return Status::OK();
}

}  // namespace

Result<Aws::Client::ClientConfiguration> ConfigureAws(const Settings& settings) {
  StartSdk();
  // The region is not asked of the instance's metadata, which takes seconds where there is none.
  // A wrong one is corrected by S3's first answer.
  Aws::Client::ClientConfiguration configuration(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  auto& chain = configuration.credentialProviderConfig;
  chain.imdsConfig.disableImds = settings.IsTrue("ec2_metadata_disabled");
  if (settings.Has("profile")) chain.profile = configuration.profileName = settings["profile"];
  for (const std::string& region :
       {Aws::Config::GetCachedConfigValue(configuration.profileName, "region"),
        settings["default_region"], settings["region"]}) {
    if (!region.empty()) chain.region = configuration.region = region;
  }
  configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  configuration.maxConnections = 128;
  configuration.connectTimeoutMs = settings.connect_timeout().count();
  configuration.requestTimeoutMs = settings.stall_timeout().count();
  configuration.disableExpectHeader = true;
  configuration.verifySSL = !settings.IsTrue("allow_invalid_certificates");
  configuration.caFile = settings.certificate_file();
  // Other implementations of S3 do not all know its newer checksums.
  configuration.checksumConfig.requestChecksumCalculation =
      Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  configuration.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  ARROW_RETURN_NOT_OK(UseProxy(settings, configuration));
  return configuration;
}

Result<CredentialsPtr> FindAwsCredentials(const Settings& settings,
                                          const Aws::Client::ClientConfiguration& configuration) {
  ARROW_ASSIGN_OR_RAISE(CredentialsPtr own, OwnCredentials(settings, configuration));
  if (!settings.Has("iam_role_arn")) return own;
  return AssumeRole(settings, configuration, own, settings["iam_role_arn"], "");
}

}  // namespace ebro
