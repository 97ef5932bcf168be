#include "cloud/client.h"

#include <algorithm>
#include <numeric>

#include <absl/strings/match.h>

#include "base/context.h"
#include "base/requests.h"
#include "cloud/cloud.h"

namespace ebro {
namespace {

using namespace std::chrono_literals;
using Verb = Client::Verb;

enum class Reason : uint8_t {
  kNoAnswer,
  kBusy,
  kFaulty,  // It may have been done all the same.
  kNoBucket,
  kNoObject,
  kDenied,
  kExists,
  kNoConditions,
  kElsewhere,
  kOther,
};

Reason ReasonFor(Verb verb, const Refusal& refusal, const std::string& message) {
  const int http = refusal.http;
  const std::string& code = refusal.code;
  if (http == 0) return Reason::kNoAnswer;
  if (verb == Verb::kClaim) {
    if (http == 412 || code == "BlobAlreadyExists") return Reason::kExists;
    if (http == 501 || code == "NotImplemented" || code == "UnsupportedHeader")
      return Reason::kNoConditions;
  }
  // S3's 409 means that another request to the key was under way. The SDK has now set its clock.
  if (http == 429 || code == "SlowDown" || code == "ServerBusy" ||
      code == "ConditionalRequestConflict" || code == "OperationAborted" ||
      code == "RequestTimeTooSkewed")
    return Reason::kBusy;
  // A failure with a status of success is an answer that broke off, or S3's late word on an upload.
  if ((http >= 500 && http != 501) || http < 300 || http == 408 || code == "RequestTimeout")
    return Reason::kFaulty;
  if (http == 404) {
    const bool is_bucket = code == "NoSuchBucket" || code == "ContainerNotFound" ||
                           absl::StrContains(message, "bucket does not exist") ||
                           (verb == Verb::kList && code != "PathNotFound");
    return is_bucket ? Reason::kNoBucket : Reason::kNoObject;
  }
  if (http == 401 || http == 403 || code == "ExpiredToken" || code == "InvalidToken" ||
      code == "TokenRefreshRequired" || code == "InvalidTokenId")
    return Reason::kDenied;
  return refusal.region.empty() ? Reason::kOther : Reason::kElsewhere;
}

Status Explain(Reason reason, Verb verb, const ObjectKey& object, const Client::Session& session,
               const Status& failure) {
  const Refusal& refusal = *Refusal::Of(failure);
  const std::string line = failure.message().substr(0, failure.message().find_first_of("\r\n"));
  const std::string said = session.settings.Redact(
      refusal.http == 0 ? line
                        : fmt::format("HTTP {}{}{}: {}", refusal.http,
                                      refusal.code.empty() ? "" : " ", refusal.code, line));
  const char* action =
      std::array{"list", "read", "write", "write", "delete"}[static_cast<size_t>(verb)];
  const std::string endpoint = session.service->endpoint();
  const auto& [bucket, key] = object;
  switch (reason) {
    case Reason::kNoAnswer:
      return Error(ErrorCode::kUnreachable,
                   "cannot reach {} ({}); check the endpoint and the network", endpoint, said);
    case Reason::kNoBucket:
      return Error(ErrorCode::kBucketNotFound,
                   "there is no bucket or container '{}' at {}; check its name, or create it",
                   bucket, endpoint);
    case Reason::kNoObject:
      return Error(ErrorCode::kFileNotFound, "{}/{} does not exist", bucket, key);
    case Reason::kDenied:
      return Error(ErrorCode::kAccessDenied,
                   "access is denied to {} {}/{} ({}); check the credentials and their permissions",
                   action, bucket, key, said);
    case Reason::kExists:
      return Error(ErrorCode::kFileExists, "{}/{} exists", bucket, key);
    case Reason::kNoConditions:
      return Error(ErrorCode::kUnsupportedFeature,
                   "the store at {} rejects conditional puts ({}), without which one commit could "
                   "replace another; it can only be read",
                   endpoint, said);
    default:
      return Error(ErrorCode::kIo, "cannot {} {}/{} at {}: {}", action, bucket, key, endpoint,
                   said);
  }
}

void BackOff(const Surroundings& surroundings, int failures) {
  const auto range = std::min<std::chrono::microseconds>(25ms * (1 << std::min(failures, 10)), 2s);
  surroundings.clock->Sleep(std::chrono::microseconds(surroundings.random() % range.count()));
}

}  // namespace

Surroundings Surroundings::Real() {
  return {MakeSystemClock(), SystemRandom, &RequestPool(), ConnectService};
}

Result<std::shared_ptr<const Client::Session>> Client::Connect() const {
  auto session = std::make_shared<Session>(Session{settings_});
  if (credentials_) {
    constexpr const char* kWhere = "the credential provider";
    ARROW_ASSIGN_OR_RAISE(const Credentials given,
                          Annotate(CatchAs(ErrorCode::kAccessDenied, credentials_), kWhere));
    ARROW_ASSIGN_OR_RAISE(session->settings,
                          Annotate(settings_.WithCredentials(given.options), kWhere));
    if (given.expires) {
      const int64_t now = surroundings_.clock->NowMs();
      const int64_t life =
          std::max<int64_t>(0, (given.expires->time_since_epoch().count() / 1000) - now);
      session->expires_at_ms = now + life;
      session->renew_at_ms = now + life - std::min<int64_t>(life / 2, 5 * 60'000);
    }
  }
  auto service = CatchAs(ErrorCode::kInvalidArgument,
                         [&] { return surroundings_.connect(session->settings); });
  if (!service.ok())
    return MakeError(CodeOf(service.status()),
                     session->settings.Redact(service.status().message()));
  session->service = std::move(*service);
  return session;
}

Result<std::shared_ptr<const Client::Session>> Client::Current(const Session* refused) {
  std::lock_guard lock(mutex_);
  const int64_t now = surroundings_.clock->NowMs();
  const bool is_usable = session_ && session_.get() != refused && now < session_->expires_at_ms;
  if (is_usable && now < next_renewal_ms_) return session_;
  const auto fresh = Connect();
  if (!fresh.ok() && !is_usable) return fresh.status();
  // Credentials that are still good outlast a failure to renew them early.
  if (fresh.ok()) session_ = *fresh;
  next_renewal_ms_ =
      fresh.ok() ? session_->renew_at_ms : std::midpoint(now, session_->expires_at_ms);
  return session_;
}

Status Client::Call(Verb verb, const ObjectKey& object,
                    const std::function<Status(Service&)>& request) {
  const int64_t started = surroundings_.clock->NowMs();
  bool is_in_doubt = false;
  bool has_renewed = false;
  const auto finally = [&](Status status) {
    if (verb != Verb::kClaim || !is_in_doubt || Is(status, ErrorCode::kFileExists)) return status;
    return MakeError(ErrorCode::kOutcomeUnknown, status.message());
  };
  std::shared_ptr<const Session> refused;
  for (int failures = 0;; ++failures) {
    const auto current = Current(refused.get());
    if (!current.ok()) return finally(current.status());
    const Session& session = **current;
    const Status status = CatchAs(ErrorCode::kIo, [&] { return request(*session.service); });
    const Refusal* refusal = Refusal::Of(status);
    if (status.ok() || (refusal != nullptr && refusal->http != 0)) has_answered_ = true;
    if (status.ok()) return Status::OK();
    if (refusal == nullptr) {
      is_in_doubt = is_in_doubt || !Is(status, ErrorCode::kAccessDenied);
      return finally(MakeError(CodeOf(status), session.settings.Redact(status.message())));
    }

    const Reason reason = ReasonFor(verb, *refusal, status.message());
    is_in_doubt = is_in_doubt || reason == Reason::kNoAnswer || reason == Reason::kFaulty;
    if (!has_renewed &&
        (reason == Reason::kElsewhere || (reason == Reason::kDenied && credentials_))) {
      std::lock_guard lock(mutex_);
      if (reason == Reason::kElsewhere) settings_.Set("region", refusal->region);
      refused = *current;
      has_renewed = true;
      continue;
    }
    // An endpoint that has never answered is more likely wrong than down.
    const int64_t usual_retries = !has_answered_ ? 1 : reason == Reason::kBusy ? INT64_MAX : 10;
    const auto patience =
        session.settings.Duration("retry_timeout").value_or(has_answered_ ? 60s : 4s);
    if (reason > Reason::kFaulty || IsStopRequested() ||
        failures >= session.settings.Number("max_retries").value_or(usual_retries) ||
        surroundings_.clock->NowMs() - started > patience.count()) {
      return finally(Explain(reason, verb, object, session, status));
    }
    BackOff(surroundings_, failures);
  }
}

}  // namespace ebro
