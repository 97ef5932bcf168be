#include "cloud/service.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <arrow/util/uri.h>

#include "base/error.h"

namespace ebro {

Status Refusal::Make(int http, std::string code, std::string message, std::string region) {
  auto refusal = std::make_shared<Refusal>();
  refusal->http = http;
  refusal->code = std::move(code);
  refusal->region = std::move(region);
  return {arrow::StatusCode::IOError, std::move(message), std::move(refusal)};
}

const Refusal* Refusal::Of(const Status& status) {
  // By name, as each module has a copy of the class.
  const arrow::StatusDetail* detail = status.detail().get();
  return detail != nullptr && std::string_view(detail->type_id()) == Refusal().type_id()
             ? static_cast<const Refusal*>(detail)
             : nullptr;
}

Status CheckEndpoint(const std::string& endpoint, bool allows_http) {
  const bool is_http = absl::StartsWithIgnoreCase(endpoint, "http://");
  if ((!is_http && !absl::StartsWithIgnoreCase(endpoint, "https://")) ||
      endpoint.find_first_of("?@ \r\n") != endpoint.npos)
    return Error(ErrorCode::kInvalidArgument,
                 "the endpoint must be a plain URL such as https://host:9000, without credentials");
  if (!is_http || allows_http) return Status::OK();
  return Error(
      ErrorCode::kInvalidArgument,
      "the endpoint {} is not encrypted; if that is meant, set the storage option allow_http",
      endpoint);
}

bool IsLoopback(const std::string& url) {
  arrow::util::Uri parsed;
  return parsed.Parse(url).ok() &&
         (parsed.host() == "localhost" || parsed.host() == "127.0.0.1" || parsed.host() == "::1");
}

std::string Unquoted(std::string_view tag) {
  return std::string(absl::StripSuffix(absl::StripPrefix(tag, "\""), "\""));
}

}  // namespace ebro
