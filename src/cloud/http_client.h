#pragma once

#include <map>
#include <string>

#include "cloud/module_loader.h"

namespace ebro {

struct HttpRequest {
  std::string method;
  std::string url;
  std::map<std::string, std::string> headers;  // Names are in lower case.
  std::string body;
};

struct HttpResponse {
  int status = 0;
  std::map<std::string, std::string> headers;  // Names are in lower case.
  std::string body;
};

/// Follows no redirect, and times out if a transfer stalls. Thread-safe.
class HttpClient {
 public:
  /// `settings` has the timeouts, the proxy and the certificates.
  static Result<std::unique_ptr<HttpClient>> Make(const Settings& settings) {
    return MakeFromModule<HttpClient>("ebro_http", settings);
  }

  virtual ~HttpClient() = default;

  /// Fails with `kUnreachable` if there is no complete response.
  virtual Result<HttpResponse> Send(const HttpRequest& request) = 0;
};

}  // namespace ebro
