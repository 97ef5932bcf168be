#include "cloud/settings.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>
#include <arrow/util/uri.h>

#include "base/error.h"
#include "base/suggest.h"
#include "cloud/option_names.h"

namespace ebro {
namespace {

using Kind = StorageOption::Kind;

/// `key` is in lower case.
const StorageOption* Find(Provider provider, std::string_view key) {
  absl::ConsumePrefix(&key, PrefixOf(provider));
  const auto& options = OptionsOf(provider);
  const auto found = std::ranges::find_if(
      options, [&](const auto& it) { return std::ranges::contains(it.names, key); });
  return found != options.end() ? &*found : nullptr;
}

bool IsCredential(Provider provider, const std::string& name) {
  const Kind kind = Find(provider, name)->kind;
  return kind == Kind::kIdentity || kind == Kind::kSecret;
}

Status Unknown(Provider provider, const std::string& key) {
  std::vector<std::string> known;
  for (const StorageOption& option : OptionsOf(provider)) {
    for (const std::string_view name : option.names)
      known.insert(known.end(), {std::string(name), fmt::format("{}{}", PrefixOf(provider), name)});
  }
  return Error(ErrorCode::kInvalidArgument,
               "there is no storage option '{}' for this kind of store{}", key,
               Suggest(absl::AsciiStrToLower(key), known));
}

std::optional<bool> ParseFlag(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  bool value = lower == "on";
  return lower == "on" || lower == "off" || absl::SimpleAtob(lower, &value) ? std::optional(value)
                                                                            : std::nullopt;
}

}  // namespace

bool IsConfidential(Provider provider, std::string_view key, std::string_view value) {
  const StorageOption* option = Find(provider, absl::AsciiStrToLower(key));
  // A URL may have a password or a signature in it.
  const bool is_signed_url = (value.contains("://") || absl::StrContainsIgnoreCase(key, "proxy")) &&
                             value.find_first_of("@?") != value.npos;
  return option == nullptr || option->kind == Kind::kSecret || option->kind == Kind::kLock ||
         option->kind == Kind::kUnsupported || option->names[0] == "access_key_id" || is_signed_url;
}

Status Settings::Include(const Properties& options) {
  Properties given;
  for (const auto& [key, padded] : options) {
    const std::string_view value = absl::StripAsciiWhitespace(padded);  // As read from a file.
    const StorageOption* option = Find(provider_, absl::AsciiStrToLower(key));
    if (option == nullptr) return Unknown(provider_, key);
    if (option->kind == Kind::kUnsupported)
      return Error(ErrorCode::kUnsupportedFeature, "Ebro does not support the storage option '{}'",
                   key);
    if (option->kind == Kind::kHarmless || value.empty()) continue;
    if (given.emplace(option->names[0], value).first->second != value &&
        option->kind != Kind::kLock)
      return Error(ErrorCode::kInvalidArgument,
                   "the storage option '{}' is also given under another name, with another value",
                   key);
  }
  // Credentials from two places would make a set that nobody issued.
  const auto is_credential = [this](const auto& entry) {
    return IsCredential(provider_, entry.first);
  };
  const auto count = std::ranges::count_if(given, is_credential);
  // An Azure application's id is no secret, and completes a set from either side.
  const bool only_names_client = count == 1 && given.contains("client_id");
  if (count > 0 || (given.contains("use_azure_cli") && ParseFlag(given["use_azure_cli"]) == true)) {
    std::erase_if(values_, [&](const auto& entry) {
      const bool proves_client =
          entry.first == "client_secret" || entry.first == "federated_token_file";
      return is_credential(entry) && entry.first != "client_id" &&
             !(only_names_client && proves_client);
    });
  }
  if (given.contains("endpoint")) values_.erase("endpoint_url_s3");
  given.merge(values_);
  values_ = std::move(given);
  return Status::OK();
}

void Settings::IncludeEnvironment() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> variable =
        absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    const std::string key = absl::AsciiStrToLower(variable.first);
    const bool is_ours = key.starts_with(PrefixOf(provider_)) || key == "ssl_cert_file" ||
                         (provider_ == Provider::kGoogle && key == "service_account");
    const StorageOption* option = is_ours ? Find(provider_, key) : nullptr;
    // The SDKs read for themselves most of the variables that are not supported as options.
    if (option != nullptr && option->kind != Kind::kHarmless && !variable.second.empty() &&
        option->kind != Kind::kUnsupported &&
        (option->kind != Kind::kLock || option->names.size() == 1))
      values_.emplace(option->names[0], absl::StripAsciiWhitespace(variable.second));
  }
}

Status Settings::Check() const {
  for (const auto& [name, value] : values_) {
    const Kind kind = Find(provider_, name)->kind;
    if (kind == Kind::kLock && absl::AsciiStrToLower(value) != "none") {
      return Error(
          ErrorCode::kUnsupportedFeature,
          "the settings ask for the DynamoDB lock. Ebro commits with conditional puts, which "
          "writers that use the lock do not see, so sharing a table with them would lose "
          "commits; move all writers to conditional puts, and leave {}{} out",
          PrefixOf(provider_), name);
    }
    const char* expected = nullptr;
    // Values go into headers, where a second line would be another header.
    if (name != "service_account_key" && value.find_first_of("\r\n") != value.npos)
      expected = "one line";
    if (kind == Kind::kFlag && !ParseFlag(value)) expected = "true or false";
    if (kind == Kind::kNumber && Number(name).value_or(-1) < 0) expected = "a whole number";
    if (kind == Kind::kDuration && !Duration(name)) expected = "a duration such as 30s";
    if (expected != nullptr)
      return Error(ErrorCode::kInvalidArgument, "the storage option {} must be {}", name, expected);
  }
  return Status::OK();
}

Result<Settings> Settings::Resolve(Provider provider, const Properties& options) {
  Settings settings(provider);
  settings.IncludeEnvironment();
  ARROW_RETURN_NOT_OK(settings.Include(options));
  ARROW_RETURN_NOT_OK(settings.Check());
  return settings;
}

Result<Settings> Settings::WithCredentials(const Properties& options) const {
  Settings settings = *this;
  ARROW_RETURN_NOT_OK(settings.Include(options));
  ARROW_RETURN_NOT_OK(settings.Check());
  return settings;
}

std::string Settings::operator[](std::string_view name) const {
  const auto found = values_.find(std::string(name));
  return found != values_.end() ? found->second : "";
}

bool Settings::IsTrue(std::string_view name) const { return ParseFlag((*this)[name]) == true; }

std::optional<int64_t> Settings::Number(std::string_view name) const {
  int64_t value = 0;
  return absl::SimpleAtoi((*this)[name], &value) ? std::optional(value) : std::nullopt;
}

std::optional<std::chrono::milliseconds> Settings::Duration(std::string_view name) const {
  const std::string text = absl::StrReplaceAll((*this)[name], {{" ", ""},
                                                               {"seconds", "s"},
                                                               {"second", "s"},
                                                               {"secs", "s"},
                                                               {"sec", "s"},
                                                               {"minutes", "m"},
                                                               {"minute", "m"},
                                                               {"mins", "m"},
                                                               {"min", "m"}});
  absl::Duration duration;
  if (!absl::ParseDuration(text, &duration) || duration <= absl::ZeroDuration())
    return std::nullopt;
  return absl::ToChronoMilliseconds(std::clamp(duration, absl::Milliseconds(1), absl::Hours(24)));
}

std::string Settings::certificate_file() const {
  if (Has("ssl_cert_file")) return (*this)["ssl_cert_file"];
  // Debian's, Fedora's, SUSE's and Alpine's.
  for (const char* path :
       {static_cast<const char*>(std::getenv("SSL_CERT_FILE")),
        "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (path != nullptr && access(path, R_OK) == 0) return path;
  }
  return "";
}

std::chrono::milliseconds Settings::connect_timeout() const {
  return Duration("connect_timeout").value_or(std::chrono::seconds(3));
}

std::chrono::milliseconds Settings::stall_timeout() const {
  // curl counts this in whole seconds.
  return std::chrono::ceil<std::chrono::seconds>(
      Duration("timeout").value_or(std::chrono::seconds(20)));
}

std::string Settings::Redact(std::string text) const {
  std::set<std::string> secrets;
  for (const auto& [name, value] : values_) {
    if (Find(provider_, name)->kind == Kind::kSecret) secrets.insert(value);
    // The signature of a SAS, and the password in a URL.
    for (const std::string_view part : absl::StrSplit(value, absl::ByAnyChar("?&"))) {
      if (part.starts_with("sig=")) secrets.emplace(part.substr(4));
    }
    if (const size_t start = value.find("://"), end = value.rfind('@');
        start < end && end != value.npos)
      secrets.insert(value.substr(start + 3, end - start - 3));
  }
  for (const std::string& secret : secrets) {
    absl::StrReplaceAll({{secret, "***"},
                         {absl::StrReplaceAll(secret, {{"+", "%2B"}}), "***"},
                         {arrow::util::UriUnescape(secret), "***"},
                         {arrow::util::UriEscape(secret), "***"}},
                        &text);
  }
  return text;
}

}  // namespace ebro
