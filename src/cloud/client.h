#pragma once

#include <atomic>
#include <mutex>

#include "base/executor.h"
#include "cloud/service.h"
#include "ebro/options.h"

namespace ebro {

/// What a store takes from the process, and a simulation replaces.
struct Surroundings {
  static Surroundings Real();

  std::shared_ptr<Clock> clock;
  std::function<uint64_t()> random;
  Executor* requests;
  std::function<Result<std::unique_ptr<Service>>(const Settings&)> connect;
};

/// A service with what every request to it needs: fresh credentials, retries, and errors that
/// name their cause and no secret. Thread-safe.
class Client {
 public:
  Client(Settings settings, CredentialProvider credentials, Surroundings surroundings)
      : settings_(std::move(settings)),
        credentials_(std::move(credentials)),
        surroundings_(std::move(surroundings)) {}

  const Surroundings& surroundings() const { return surroundings_; }

  enum class Verb : uint8_t { kList, kRead, kWrite, kClaim, kDelete };

  /// Calls `request` until it succeeds, or retrying is of no use or has taken too long. A claim is
  /// a put that must not replace, and fails as `ObjectStore::PutIfAbsent` does.
  Status Call(Verb verb, const ObjectKey& object, const std::function<Status(Service&)>& request);

  /// The same, for a request with a result.
  template <typename T, typename Request>
  Result<T> Ask(Verb verb, const ObjectKey& object, Request request) {
    T answer{};
    ARROW_RETURN_NOT_OK(
        Call(verb, object, [&](Service& service) { return request(service).Value(&answer); }));
    return answer;
  }

  struct Session {
    Settings settings;
    std::unique_ptr<Service> service;
    int64_t renew_at_ms = INT64_MAX;
    int64_t expires_at_ms = INT64_MAX;
  };

  /// The session to use now. It is never `refused`, if that is given.
  Result<std::shared_ptr<const Session>> Current(const Session* refused = nullptr);

 private:
  Result<std::shared_ptr<const Session>> Connect() const;

  Settings settings_;
  const CredentialProvider credentials_;
  const Surroundings surroundings_;
  std::mutex mutex_;
  std::shared_ptr<const Session> session_;
  int64_t next_renewal_ms_ = 0;
  std::atomic<bool> has_answered_ = false;
};

}  // namespace ebro
