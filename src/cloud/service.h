#pragma once

#include "cloud/settings.h"
#include "ebro/store.h"

namespace ebro {

/// Where an object is within a service.
struct ObjectKey {
  std::string bucket;
  std::string key;
};

/// What a service said in place of doing as asked, or that it said nothing.
class Refusal final : public arrow::StatusDetail {
 public:
  /// `http` is 0 if there was no answer. `code` is the service's own word for the reason.
  static Status Make(int http, std::string code, std::string message, std::string region = "");

  /// Null if the status is of another kind.
  static const Refusal* Of(const Status& status);

  const char* type_id() const override { return "ebro::Refusal"; }
  std::string ToString() const override { return code; }

  int http = 0;
  std::string code;
  std::string region;  // Where the bucket is, if the service told.
};

/// An object that goes up in parts.
struct Upload {
  ObjectKey object;
  std::string id;
  std::shared_ptr<void> session;  // Whatever more the service keeps.
};

/// One provider's SDK. Each call is one request, and fails with a `Refusal`; retrying is up to the
/// caller. Thread-safe.
class Service {
 public:
  virtual ~Service() = default;

  /// The host that it talks to, and whether that is the provider's own.
  virtual std::string endpoint() const = 0;
  virtual bool is_official() const = 0;

  struct Page {
    std::vector<ObjectInfo> objects;  // Named by their whole keys.
    std::string next;                 // Empty on the last page.
  };

  struct Search {
    ObjectKey prefix;   // Its key ends in a slash, or is empty.
    std::string first;  // The keys before it may be left out.
    std::string token;
    int most;
    bool is_deep = false;  // Otherwise only what lies directly under the prefix.
  };

  virtual Result<Page> List(const Search& search) = 0;

  /// The name is left empty.
  virtual Result<ObjectInfo> Head(const ObjectKey& object) = 0;

  virtual Result<std::string> Get(const ObjectKey& object) = 0;

  /// Yields how many bytes it got.
  virtual Result<int64_t> GetRange(const ObjectKey& object, int64_t offset,
                                   std::span<uint8_t> out) = 0;

  /// Yields the new object's tag, as `List` and `Head` give it.
  virtual Result<std::string> Put(const ObjectKey& object, std::string_view bytes,
                                  bool only_if_absent) = 0;

  virtual Status Delete(const ObjectKey& object) = 0;

  /// Whether a part must wait for those before it.
  virtual bool takes_parts_in_order() const { return false; }

  virtual Status StartUpload(Upload& upload) = 0;
  /// Parts count from 0. Yields what `FinishUpload` needs of it.
  virtual Result<std::string> PutPart(const Upload& upload, int part, std::string_view bytes) = 0;
  virtual Status FinishUpload(const Upload& upload, const std::vector<std::string>& parts) = 0;
  virtual Status AbortUpload(const Upload& upload) = 0;
};

/// Fails for an endpoint that is not a URL, or is unencrypted without that being allowed.
Status CheckEndpoint(const std::string& endpoint, bool allows_http);

bool IsLoopback(const std::string& url);

/// An entity tag without its quotes, which services give in some answers and not in others.
std::string Unquoted(std::string_view tag);

}  // namespace ebro
