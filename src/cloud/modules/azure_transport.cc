#include "cloud/modules/azure_transport.h"

namespace ebro {
namespace {

namespace http = Azure::Core::Http;

class StringBodyStream final : public Azure::Core::IO::BodyStream {
 public:
  explicit StringBodyStream(std::string bytes) : bytes_(std::move(bytes)) {}

  int64_t Length() const override { return std::ssize(bytes_); }

 private:
  size_t OnRead(uint8_t* out, size_t count, const Azure::Core::Context& /*context*/) override {
    count = bytes_.copy(reinterpret_cast<char*>(out), count, position_);
    position_ += count;
    return count;
  }

  std::string bytes_;
  size_t position_ = 0;
};

class AzureTransport final : public http::HttpTransport {
 public:
  explicit AzureTransport(std::unique_ptr<HttpClient> client) : client_(std::move(client)) {}

  std::unique_ptr<http::RawResponse> Send(http::Request& request,
                                          const Azure::Core::Context& context) override {
    const auto headers = request.GetHeaders();
    std::string body(request.GetBodyStream()->Length(), '\0');
    request.GetBodyStream()->ReadToCount(reinterpret_cast<uint8_t*>(body.data()), body.size(),
                                         context);
    Result<HttpResponse> received = client_->Send({request.GetMethod().ToString(),
                                                   request.GetUrl().GetAbsoluteUrl(),
                                                   {headers.begin(), headers.end()},
                                                   std::move(body)});
    if (!received.ok()) throw http::TransportException(received.status().message());
    auto response = std::make_unique<http::RawResponse>(
        1, 1, static_cast<http::HttpStatusCode>(received->status), "");
    for (const auto& [name, value] : received->headers) response->SetHeader(name, value);
    response->SetBodyStream(std::make_unique<StringBodyStream>(std::move(received->body)));
    return response;
  }

 private:
  std::unique_ptr<HttpClient> client_;
};

}  // namespace

std::shared_ptr<http::HttpTransport> MakeAzureTransport(std::unique_ptr<HttpClient> client) {
  return std::make_shared<AzureTransport>(std::move(client));
}

}  // namespace ebro
