#include "storage/location.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <arrow/util/uri.h>

#include "base/requests.h"
#include "cloud/cloud.h"
#include "storage/interruptible_store.h"

namespace ebro {
namespace {

constexpr std::string_view kLocalScheme = "file";

struct Address {
  std::string scheme;  // Empty for a relative path.
  std::string path;
};

/// Decoding, and the system's calls, would take it for the end.
bool HoldsNul(std::string_view text) { return text.contains('\0'); }

/// The scheme, in lower case, if `uri` starts with one and a slash.
std::string SchemeOf(std::string_view uri) {
  const std::string_view scheme = uri.substr(0, uri.find(":/"));
  const bool valid = scheme.size() < uri.size() && arrow::util::IsValidUriScheme(scheme);
  return valid ? absl::AsciiStrToLower(scheme) : "";
}

/// Splits a URI and decodes its path. For a remote store, the path starts with the authority.
Address AddressOf(std::string_view uri, std::string_view own_scheme) {
  std::string scheme = SchemeOf(uri);
  if (scheme.empty()) {
    return {uri.starts_with('/') ? std::string(own_scheme) : "", arrow::util::UriUnescape(uri)};
  }
  uri.remove_prefix(scheme.size() + 1);
  if (scheme == kLocalScheme && uri.starts_with("//localhost/")) uri.remove_prefix(11);
  absl::ConsumePrefix(&uri, "//");
  return {std::move(scheme), arrow::util::UriUnescape(uri)};
}

Result<std::string> AbsolutePath(const std::string& path) {
  std::error_code error;
  std::filesystem::path absolute = std::filesystem::absolute(path, error);
  // Only the file system knows where ".." leads after a symbolic link.
  if (!error && std::ranges::contains(absolute, "..")) {
    absolute = std::filesystem::weakly_canonical(absolute, error);
  }
  if (error) return Error(ErrorCode::kIo, "cannot resolve {}: {}", path, error.message());
  return absolute.lexically_normal().string();
}

/// Whether two schemes, such as s3 and s3a, lead to one store.
bool IsSameStore(const std::string& a, const std::string& b) {
  return a == b || (ProviderOf(a) && ProviderOf(a) == ProviderOf(b));
}

Result<std::shared_ptr<ObjectStore>> FindStore(const std::string& scheme, std::string_view root,
                                               const Connection& connection) {
  const auto& stores = connection.engine.options().stores;
  if (const auto store = stores.find(scheme); store != stores.end()) {
    if (connection.storage_options.empty() && !connection.credentials) return store->second;
    return Error(
        ErrorCode::kInvalidArgument,
        "the storage option '{}' means nothing to the {} store; leave it out",
        connection.credentials ? "credential_provider" : connection.storage_options.begin()->first,
        scheme);
  }
  const std::optional<Provider> provider = ProviderOf(scheme);
  if (!provider) {
    return Error(
        ErrorCode::kUnsupportedFeature,
        "there is no store for {}:// locations; use a local path, s3://, az://, abfss:// or gs://",
        scheme);
  }
  // The location is in every message, so it must hold no secret.
  const std::string_view authority = root.substr(0, root.find('/'));
  if (authority.empty() || authority.contains(':') || root.contains('?') ||
      (authority.contains('@') && provider != Provider::kAzure)) {
    return Error(ErrorCode::kInvalidArgument,
                 "the URI must be like {}://bucket/path; an endpoint or credentials go in the "
                 "storage options",
                 scheme);
  }
  return OpenCloudStore(*provider, authority, connection);
}

}  // namespace

const std::map<std::string, std::shared_ptr<ObjectStore>>& GetBuiltInStores() {
  static const auto* stores = new std::map<std::string, std::shared_ptr<ObjectStore>>{
      {"file", MakeLocalStore()}, {"memory", MakeMemoryStore()}};
  return *stores;
}

Result<Location> Location::Parse(std::string_view path, const Connection& connection) {
  const bool is_uri = !SchemeOf(path).empty();
  auto [scheme, root] =
      is_uri ? AddressOf(path, "") : Address{std::string(kLocalScheme), std::string(path)};
  if (root.empty() || HoldsNul(path) || HoldsNul(root)) {
    return Error(ErrorCode::kInvalidArgument, "the table's path is empty or holds a NUL character");
  }
  Location location;
  ARROW_ASSIGN_OR_RAISE(location.store_, FindStore(scheme, root, connection));
  // The built-in stores do not block, and a simulation runs on one thread.
  if (!connection.engine.options().deterministic &&
      !std::ranges::contains(GetBuiltInStores() | std::views::values, location.store_))
    location.store_ = MakeInterruptible(std::move(location.store_));
  if (scheme == kLocalScheme) {
    if (is_uri && !root.starts_with('/')) {
      return Error(ErrorCode::kInvalidArgument, "{} names a host; write file:///path", path);
    }
    ARROW_ASSIGN_OR_RAISE(root, AbsolutePath(root));
  }
  while (root.size() > 1 && root.ends_with('/')) root.pop_back();

  if (ProviderOf(scheme)) {
    // As on disk and in Spark, an empty segment is none.
    root = absl::StrJoin(absl::StrSplit(root, '/', absl::SkipEmpty()), "/");
    if (absl::StrContains(root + "/", "/./") || absl::StrContains(root + "/", "/../"))
      return Error(ErrorCode::kInvalidArgument, "a URI's path cannot have . or .. in it");
  }
  location.has_threads_ = location.is_remote() && !connection.engine.options().deterministic;
  location.name_ = scheme == kLocalScheme ? root : fmt::format("{}://{}", scheme, root);
  location.scheme_ = std::move(scheme);
  location.root_ = std::move(root);
  return location;
}

std::optional<Provider> CloudOf(std::string_view path) { return ProviderOf(SchemeOf(path)); }

Properties WithoutSecrets(std::string_view path, Properties storage_options) {
  const std::optional<Provider> provider = CloudOf(path);
  std::erase_if(storage_options, [&](const auto& option) {
    return !provider || IsConfidential(*provider, option.first, option.second);
  });
  return storage_options;
}

Executor& Location::requests() const {
  static auto* none = new Executor(0);
  return has_threads_ ? RequestPool() : *none;
}

Status Location::Eventually(std::function<Status()> work) const {
  if (!has_threads_) return work();
  RunUnattended([work = std::move(work)] { std::ignore = work(); });
  return Status::OK();
}

Location Location::WithNewCache() const {
  Location other = *this;
  if (is_remote()) other.cache_ = std::make_shared<ObjectCache>();
  return other;
}

Location Location::Through(std::shared_ptr<ObjectStore> store, ManagedLog* managed) const {
  Location other = *this;
  other.store_ = std::move(store);
  other.managed_ = managed;
  return other;
}

Result<std::string> Location::Resolve(std::string_view uri) const {
  auto [scheme, path] = AddressOf(uri, scheme_);
  if (HoldsNul(uri) || HoldsNul(path)) {
    return Error(ErrorCode::kCorruptTable, "the log names a file with a NUL character");
  }
  if (scheme.empty()) return PathOf(path);
  if (IsSameStore(scheme, scheme_)) return std::move(path);
  return Error(ErrorCode::kUnsupportedFeature,
               "the log names a file in a {}:// store, which is not the table's own", scheme);
}

std::string Location::NameOf(std::string_view uri) const {
  if (IsPlainRelativePath(uri)) return absl::StrCat(name_, "/", uri);
  const auto [scheme, path] = AddressOf(uri, scheme_);
  if (scheme.empty()) return fmt::format("{}/{}", name_, path);
  return scheme == kLocalScheme
             ? path
             : fmt::format("{}://{}", IsSameStore(scheme, scheme_) ? scheme_ : scheme, path);
}

std::optional<std::string> Location::RelativePathOf(std::string_view uri) const {
  if (IsPlainRelativePath(uri)) return std::string(uri);
  const std::string name = NameOf(uri);
  std::string_view relative = name;
  if (!absl::ConsumePrefix(&relative, name_ + "/")) return std::nullopt;
  return std::string(relative);
}

std::string Location::AbsoluteUriOf(std::string_view path) const {
  const size_t authority = std::min(path.find('/'), path.size());
  return fmt::format("{}://{}{}", scheme_, path.substr(0, authority),
                     EncodePath(path.substr(authority)));
}

bool Location::SharesScheme(std::string_view path) const {
  const std::string scheme = SchemeOf(path);
  return IsSameStore(scheme.empty() ? std::string(kLocalScheme) : scheme, scheme_);
}

bool IsPlainRelativePath(std::string_view uri) {
  return !uri.starts_with('/') && !uri.contains('%') && !uri.contains(':');
}

std::string PercentEncode(std::string_view text, bool (*needs_escape)(unsigned char)) {
  std::string encoded;
  for (const unsigned char byte : text) {
    if (needs_escape(byte)) {
      encoded += fmt::format("%{:02X}", byte);
    } else {
      encoded += static_cast<char>(byte);
    }
  }
  return encoded;
}

std::string EncodePath(std::string_view path) {
  return PercentEncode(path, [](unsigned char byte) {
    constexpr std::string_view kSafe = "/=-_.~";
    return !absl::ascii_isalnum(byte) && !kSafe.contains(static_cast<char>(byte));
  });
}

}  // namespace ebro
