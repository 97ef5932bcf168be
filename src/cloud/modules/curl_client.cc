#include <curl/curl.h>

#include <mutex>

#include <absl/strings/ascii.h>

#include "cloud/http_client.h"

namespace ebro {
namespace {

using Handle = std::unique_ptr<CURL, void (*)(CURL*)>;

/// curl's callbacks may not throw. Any other count than it gave ends the transfer.
size_t Receive(char* data, size_t /*one*/, size_t count, void* bytes) noexcept try {
  static_cast<std::string*>(bytes)->append(data, count);
  return count;
} catch (const std::bad_alloc&) {
  return CURL_WRITEFUNC_ERROR;
}

class CurlClient final : public HttpClient {
 public:
  explicit CurlClient(Settings settings) : settings_(std::move(settings)) {}

  Result<HttpResponse> Send(const HttpRequest& request) override {
    Handle handle = Acquire();
    CURL* curl = handle.get();
    const std::string& method = request.method;
    curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
    if (method == "HEAD") curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    if (method == "PUT" || method == "POST") {
      curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                       static_cast<curl_off_t>(request.body.size()));
      curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
    }
    // Headers that curl would add are not in the request's signature.
    auto headers = request.headers;
    headers.insert({{"content-type", ""}, {"expect", ""}});
    std::unique_ptr<curl_slist, void (*)(curl_slist*)> lines(nullptr, curl_slist_free_all);
    for (const auto& [name, value] : headers)
      lines.reset(
          curl_slist_append(lines.release(), std::string(name).append(": ").append(value).c_str()));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lines.get());
    HttpResponse response;
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
    if (const CURLcode result = curl_easy_perform(curl); result != CURLE_OK)
      return MakeError(ErrorCode::kUnreachable, curl_easy_strerror(result));
    ReadStatusAndHeaders(curl, response);
    std::lock_guard lock(mutex_);
    idle_.push_back(std::move(handle));
    return response;
  }

 private:
  static void ReadStatusAndHeaders(CURL* curl, HttpResponse& response) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    response.status = static_cast<int>(status);
    for (curl_header* header = nullptr;
         (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;)
      response.headers[absl::AsciiStrToLower(header->name)] = header->value;
  }

  /// A handle keeps its connection from one request to the next.
  Handle Acquire() {
    Handle handle(nullptr, curl_easy_cleanup);
    if (std::lock_guard lock(mutex_); !idle_.empty()) {
      handle = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!handle) handle.reset(curl_easy_init());
    if (!handle) throw std::bad_alloc();
    CURL* curl = handle.get();
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
                     static_cast<long>(settings_.connect_timeout().count()));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME,
                     static_cast<long>(settings_.stall_timeout().count() / 1000));
    if (!certificate_file_.empty())
      curl_easy_setopt(curl, CURLOPT_CAINFO, certificate_file_.c_str());
    for (const auto& [name, option] :
         {std::pair("proxy_url", CURLOPT_PROXY), std::pair("proxy_excludes", CURLOPT_NOPROXY)}) {
      if (settings_.Has(name)) curl_easy_setopt(curl, option, settings_[name].c_str());
    }
    if (settings_.IsTrue("allow_invalid_certificates")) {
      curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
      curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    return handle;
  }

  const Settings settings_;
  const std::string certificate_file_ = settings_.certificate_file();
  std::mutex mutex_;
  std::vector<Handle> idle_;
};

Result<std::unique_ptr<HttpClient>> MakeCurlClient(const Settings& settings) {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  return std::make_unique<CurlClient>(settings);
}

}  // namespace

EBRO_EXPORT_MODULE_FACTORY(HttpClient, MakeCurlClient);

}  // namespace ebro
