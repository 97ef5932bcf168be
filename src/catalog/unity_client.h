#pragma once

#include <memory>

#include "base/json.h"
#include "base/per_process.h"
#include "ebro/engine.h"

namespace ebro {

/// Makes requests of a Unity Catalog server. It follows no redirect, so its token goes nowhere
/// else. Thread-safe.
class UnityClient {
 public:
  static Result<std::shared_ptr<UnityClient>> Make(std::string_view url, std::string token,
                                                   std::shared_ptr<Clock> clock);
  ~UnityClient();

  enum class Method : uint8_t { kGet, kPost, kDelete };

  /// `path` is below the API's root. A GET is retried. For the others, doubt is `kOutcomeUnknown`.
  /// "Not found" is `kTableNotFound`, and a conflict is `kFileExists`.
  Result<Json> Call(Method method, const std::string& path, std::string_view body = "");

  Result<Json> Get(const std::string& path) { return Call(Method::kGet, path); }

 private:
  struct Connections;

  UnityClient(std::string url, std::string token, std::shared_ptr<Clock> clock);

  Result<Json> Send(Method method, const std::string& path, std::string_view body);

  const std::string url_;
  const std::string token_;
  const std::shared_ptr<Clock> clock_;
  PerProcess<Connections> connections_;
};

}  // namespace ebro
