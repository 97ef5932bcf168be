#include "catalog/unity_client.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "base/requests.h"
#include "cloud/http_client.h"
#include "cloud/service.h"

namespace ebro {
namespace {

constexpr std::string_view kApiRoot = "/api/2.1/unity-catalog";

ErrorCode CodeFor(int status, std::string_view type) {
  if (status == 401 || status == 403) return ErrorCode::kAccessDenied;
  if (type == "UpdateRequirementConflictException") return ErrorCode::kTableReplaced;
  if (status == 404) return ErrorCode::kTableNotFound;
  if (status == 409 || type.ends_with("ALREADY_EXISTS")) return ErrorCode::kFileExists;
  if (status == 408 || status == 429 || (status >= 500 && status != 501))
    return ErrorCode::kOutcomeUnknown;
  return status >= 400 ? ErrorCode::kInvalidArgument : ErrorCode::kIo;
}

Result<std::shared_ptr<HttpClient>> MakeHttpClient(bool is_direct) {
  Settings settings(Provider::kAzure);  // Any provider has the options of the network.
  if (is_direct) settings.Set("proxy_excludes", "*");
  return HttpClient::Make(settings);
}

}  // namespace

struct UnityClient::Connections {
  explicit Connections(bool is_direct) : client(MakeHttpClient(is_direct)) {}

  Result<std::shared_ptr<HttpClient>> client;
};

UnityClient::UnityClient(std::string url, std::string token, std::shared_ptr<Clock> clock)
    : url_(std::move(url)),
      token_(std::move(token)),
      clock_(std::move(clock)),
      // Without TLS, a proxy would see the token.
      connections_([is_direct = !token_.empty() && !absl::StartsWithIgnoreCase(url_, "https:")] {
        return std::make_unique<Connections>(is_direct);
      }) {}

UnityClient::~UnityClient() = default;

Result<std::shared_ptr<UnityClient>> UnityClient::Make(std::string_view url, std::string token,
                                                       std::shared_ptr<Clock> clock) {
  const std::string root(absl::StripSuffix(absl::StripSuffix(url, "/"), kApiRoot));
  ARROW_RETURN_NOT_OK(CheckEndpoint(root, /*allows_http=*/true));
  absl::StripAsciiWhitespace(&token);
  if (!std::ranges::all_of(token, absl::ascii_isgraph))
    return Error(ErrorCode::kInvalidArgument, "the catalog's token has a character that none can");
  if (!token.empty() && !absl::StartsWithIgnoreCase(root, "https:") && !IsLoopback(root))
    return Error(ErrorCode::kInvalidArgument, "{} is not encrypted, so it cannot be sent a token",
                 root);
  return std::shared_ptr<UnityClient>(new UnityClient(root, std::move(token), std::move(clock)));
}

Result<Json> UnityClient::Send(Method method, const std::string& path, std::string_view body) {
  HttpRequest request{.method = std::array{"GET", "POST", "DELETE"}[static_cast<size_t>(method)],
                      .url = fmt::format("{}{}{}", url_, kApiRoot, path),
                      .headers = {{"user-agent", "Ebro/" EBRO_VERSION}},
                      .body = std::string(body)};
  if (!body.empty()) request.headers["content-type"] = "application/json";
  if (!token_.empty()) request.headers["authorization"] = "Bearer " + token_;
  // Copied, as the macro moves from its argument.
  ARROW_ASSIGN_OR_RAISE(const auto client, auto(connections_->client));
  const Result<HttpResponse> response =
      RunInterruptibly(method == Method::kGet ? RequestKind::kOrdinary : RequestKind::kCommit,
                       [client, request = std::move(request)] { return client->Send(request); });
  if (Is(response.status(), ErrorCode::kCancelled)) return response.status();
  if (!response.ok()) {
    return Error(ErrorCode::kOutcomeUnknown, "cannot reach the catalog at {} ({})", url_,
                 response.status().message());
  }
  const Result<Json> parsed = Json::Parse(response->body);
  const int status = response->status;
  Json answer = parsed.ValueOr(Json());
  if (status / 100 == 2) {
    if (answer.is_object() || method == Method::kDelete) return answer;
    return Error(ErrorCode::kOutcomeUnknown, "{} does not answer as a Unity Catalog does", url_);
  }
  // The Delta API wraps its errors, and the rest of the API does not.
  const Json& error = answer["error"].is_object() ? answer["error"] : answer;
  std::string said = error["message"].string().value_or("no message");
  if (!token_.empty()) said = absl::StrReplaceAll(said, {{token_, "***"}});
  const std::string type = error["type"].string().value_or(error["error_code"].text());
  return Error(CodeFor(status, type), "the catalog at {} says: {} (HTTP {})", url_,
               said.substr(0, 1000), status);
}

Result<Json> UnityClient::Call(Method method, const std::string& path, std::string_view body) {
  constexpr int kMostRetries = 5;
  for (int retries = 0;; ++retries) {
    Result<Json> answer =
        CatchAs(ErrorCode::kOutcomeUnknown, [&] { return Send(method, path, body); });
    if (method != Method::kGet || !Is(answer.status(), ErrorCode::kOutcomeUnknown)) return answer;
    if (IsStopRequested()) return MakeError(ErrorCode::kCancelled, "cancelled");
    if (retries == kMostRetries)
      return MakeError(ErrorCode::kUnreachable, answer.status().message());
    clock_->Sleep(std::chrono::milliseconds(50 << retries));
  }
}

}  // namespace ebro
