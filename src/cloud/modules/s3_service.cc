#include <aws/core/config/EndpointResolver.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <sstream>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "base/error.h"
#include "cloud/module_loader.h"
#include "cloud/modules/s3_setup.h"
#include "cloud/service.h"

namespace ebro {
namespace {

namespace s3 = Aws::S3::Model;

/// A stream over memory that somebody else owns.
class SpanStream final : private Aws::Utils::Stream::PreallocatedStreamBuf, public Aws::IOStream {
 public:
  SpanStream(const void* data, size_t size)
      : PreallocatedStreamBuf(static_cast<unsigned char*>(const_cast<void*>(data)), size),
        Aws::IOStream(this) {}
};

template <typename Outcome>
Status Check(const Outcome& outcome) {
  if (outcome.IsSuccess()) return Status::OK();
  const auto& error = outcome.GetError();
  const auto& headers = error.GetResponseHeaders();
  const auto region = headers.find("x-amz-bucket-region");
  const bool broke_off = error.GetErrorType() == Aws::S3::S3Errors::NETWORK_CONNECTION;
  const int http = static_cast<int>(error.GetResponseCode());
  if (http <= 0 && !broke_off) return MakeError(ErrorCode::kInvalidArgument, error.GetMessage());
  const bool is_elsewhere =
      region != headers.end() &&
      (http == 301 || http == 307 || error.GetExceptionName() == "AuthorizationHeaderMalformed" ||
       error.GetExceptionName() == "IllegalLocationConstraintException");
  return Refusal::Make(broke_off ? 0 : http, error.GetExceptionName(), error.GetMessage(),
                       is_elsewhere ? region->second : "");
}

class S3Service final : public Service {
 public:
  S3Service(Settings settings, const Aws::S3::S3ClientConfiguration& configuration,
            const std::shared_ptr<Aws::Auth::AWSCredentialsProvider>& credentials)
      : settings_(std::move(settings)),
        endpoint_(configuration.endpointOverride),
        region_(configuration.region),
        client_(credentials, nullptr, configuration) {}

  std::string endpoint() const override { return is_official() ? "S3 in " + region_ : endpoint_; }
  bool is_official() const override { return endpoint_.empty(); }

  Result<Page> List(const Search& search) override {
    const auto& [prefix, first, token, most, is_deep] = search;
    auto request = For<s3::ListObjectsV2Request>(prefix).WithPrefix(prefix.key).WithMaxKeys(most);
    if (!is_deep) request.SetDelimiter("/");
    if (!token.empty()) {
      request.SetContinuationToken(token);
    } else if (!first.empty() &&
               !prefix.bucket.ends_with("--x-s3")) {  // Directory buckets have no order.
      // S3 starts after a key, so it gets one that sorts just before.
      std::string before = first.substr(0, first.size() - 1);
      if (first.back() > '0') before += {static_cast<char>(first.back() - 1), '~'};
      request.SetStartAfter(before);
    }
    const auto outcome = client_.ListObjectsV2(request);
    ARROW_RETURN_NOT_OK(Check(outcome));
    Page page{.next = outcome.GetResult().GetIsTruncated()
                          ? outcome.GetResult().GetNextContinuationToken()
                          : ""};
    for (const s3::Object& object : outcome.GetResult().GetContents())
      page.objects.push_back({object.GetKey(), object.GetSize(), object.GetLastModified().Millis(),
                              Unquoted(object.GetETag())});
    return page;
  }

  Result<ObjectInfo> Head(const ObjectKey& object) override {
    const auto outcome = client_.HeadObject(For<s3::HeadObjectRequest>(object));
    // The answer has no body to give its reason in, such as an expired token, so a read is asked.
    if (std::array<uint8_t, 1> byte{};
        !outcome.IsSuccess() && static_cast<int>(outcome.GetError().GetResponseCode()) == 400)
      ARROW_RETURN_NOT_OK(GetRange(object, 0, byte));
    ARROW_RETURN_NOT_OK(Check(outcome));
    const s3::HeadObjectResult& head = outcome.GetResult();
    return ObjectInfo{"", head.GetContentLength(), head.GetLastModified().Millis(),
                      Unquoted(head.GetETag())};
  }

  Result<std::string> Get(const ObjectKey& object) override {
    auto outcome = client_.GetObject(For<s3::GetObjectRequest>(object));
    ARROW_RETURN_NOT_OK(Check(outcome));
    std::string bytes(outcome.GetResult().GetContentLength(), '\0');
    Aws::IOStream& body = outcome.GetResult().GetBody();
    body.read(bytes.data(), std::ssize(bytes));
    bytes.resize(body.gcount());
    bytes.append(std::istreambuf_iterator(body), {});  // An answer need not say its length.
    return bytes;
  }

  Result<int64_t> GetRange(const ObjectKey& object, int64_t offset,
                           std::span<uint8_t> out) override {
    // The body of an error goes to the same stream, and must fit.
    constexpr size_t kLongestError = 8 << 10;
    std::vector<uint8_t> roomy(out.size() < kLongestError ? kLongestError : 0);
    const std::span<uint8_t> body = roomy.empty() ? out : roomy;
    auto request = For<s3::GetObjectRequest>(object).WithRange(
        fmt::format("bytes={}-{}", offset, offset + out.size() - 1));
    request.SetResponseStreamFactory(
        [body] { return Aws::New<SpanStream>("ebro", body.data(), body.size()); });
    const auto outcome = client_.GetObject(request);
    ARROW_RETURN_NOT_OK(Check(outcome));
    if (offset > 0 &&
        !outcome.GetResult().GetContentRange().starts_with(fmt::format("bytes {}-", offset)))
      return Error(ErrorCode::kIo, "the store at {} does not read by range", endpoint());
    const int64_t count =
        std::min<int64_t>(outcome.GetResult().GetContentLength(), std::ssize(out));
    if (!roomy.empty()) std::copy_n(roomy.begin(), count, out.begin());
    return count;
  }

  Result<std::string> Put(const ObjectKey& object, std::string_view bytes,
                          bool only_if_absent) override {
    auto request = Encrypted(WithBody(For<s3::PutObjectRequest>(object), bytes));
    if (only_if_absent) request.SetIfNoneMatch("*");
    const auto outcome = client_.PutObject(request);
    ARROW_RETURN_NOT_OK(Check(outcome));
    return Unquoted(outcome.GetResult().GetETag());
  }

  Status Delete(const ObjectKey& object) override {
    return Check(client_.DeleteObject(For<s3::DeleteObjectRequest>(object)));
  }

  Status StartUpload(Upload& upload) override {
    const auto outcome = client_.CreateMultipartUpload(
        Encrypted(For<s3::CreateMultipartUploadRequest>(upload.object)));
    if (outcome.IsSuccess()) upload.id = outcome.GetResult().GetUploadId();
    return Check(outcome);
  }

  Result<std::string> PutPart(const Upload& upload, int part, std::string_view bytes) override {
    const auto outcome =
        client_.UploadPart(WithBody(For<s3::UploadPartRequest>(upload.object), bytes)
                               .WithUploadId(upload.id)
                               .WithPartNumber(part + 1));
    ARROW_RETURN_NOT_OK(Check(outcome));
    return outcome.GetResult().GetETag();
  }

  Status FinishUpload(const Upload& upload, const std::vector<std::string>& parts) override {
    s3::CompletedMultipartUpload whole;
    for (int part = 0; part < std::ssize(parts); ++part)
      whole.AddParts(s3::CompletedPart().WithPartNumber(part + 1).WithETag(parts[part]));
    return Check(
        client_.CompleteMultipartUpload(For<s3::CompleteMultipartUploadRequest>(upload.object)
                                            .WithUploadId(upload.id)
                                            .WithMultipartUpload(whole)));
  }

  Status AbortUpload(const Upload& upload) override {
    return Check(client_.AbortMultipartUpload(
        For<s3::AbortMultipartUploadRequest>(upload.object).WithUploadId(upload.id)));
  }

 private:
  template <typename Request>
  Request For(const ObjectKey& object) const {
    Request request;
    request.SetBucket(object.bucket);
    if constexpr (requires { request.SetKey(object.key); }) request.SetKey(object.key);
    if (settings_.IsTrue("request_payer")) request.SetRequestPayer(s3::RequestPayer::requester);
    return request;
  }

  template <typename Request>
  Request WithBody(Request request, std::string_view bytes) const {
    // A bucket with Object Lock wants a checksum, and this is the one that every S3 knows.
    if (settings_.Has("checksum_algorithm")) {
      SpanStream stream(bytes.data(), bytes.size());
      request.SetContentMD5(
          Aws::Utils::HashingUtils::Base64Encode(Aws::Utils::HashingUtils::CalculateMD5(stream)));
    }
    request.SetBody(std::make_shared<SpanStream>(bytes.data(), bytes.size()));
    request.SetContentLength(std::ssize(bytes));
    request.SetContentType("application/octet-stream");
    return request;
  }

  template <typename Request>
  Request Encrypted(Request request) const {
    if (settings_.Has("server_side_encryption"))
      request.SetServerSideEncryption(
          s3::ServerSideEncryptionMapper::GetServerSideEncryptionForName(
              settings_["server_side_encryption"]));
    if (settings_.Has("sse_kms_key_id")) request.SetSSEKMSKeyId(settings_["sse_kms_key_id"]);
    if (settings_.Has("sse_bucket_key_enabled"))
      request.SetBucketKeyEnabled(settings_.IsTrue("sse_bucket_key_enabled"));
    return request;
  }

  const Settings settings_;
  const std::string endpoint_;
  const std::string region_;
  Aws::S3::S3Client client_;
};

Result<std::unique_ptr<Service>> MakeS3Service(const Settings& settings) {
  ARROW_ASSIGN_OR_RAISE(const Aws::Client::ClientConfiguration common, ConfigureAws(settings));
  std::string endpoint =
      settings.Has("endpoint_url_s3") ? settings["endpoint_url_s3"] : settings["endpoint"];
  // The SDK would follow a profile's endpoint by itself, and we would take that for Amazon's.
  if (endpoint.empty())
    endpoint = Aws::Config::EndpointResolver::EndpointSource("s3", common.profileName);
  if (!endpoint.empty())
    ARROW_RETURN_NOT_OK(CheckEndpoint(endpoint, settings.IsTrue("allow_http")));
  ARROW_ASSIGN_OR_RAISE(const auto credentials, FindAwsCredentials(settings, common));

  bool by_host = endpoint.empty();
  if (settings.Has("s3_addressing_style"))
    by_host = absl::AsciiStrToLower(settings["s3_addressing_style"]) == "virtual";
  if (settings.Has("virtual_hosted_style_request"))
    by_host = settings.IsTrue("virtual_hosted_style_request");
  if (settings.IsTrue("s3_force_path_style")) by_host = false;
  // For delta-rs the bucket is in such an endpoint already, and the SDK adds it.
  if (by_host) absl::StrReplaceAll({{"://" + settings["bucket"] + ".", "://"}}, &endpoint);
  Aws::S3::S3ClientConfiguration configuration(
      common, Aws::Client::AWSAuthV4Signer::PayloadSigningPolicy::Never, by_host);
  configuration.endpointOverride = endpoint;
  return std::make_unique<S3Service>(settings, configuration, credentials);
}

}  // namespace

EBRO_EXPORT_MODULE_FACTORY(Service, MakeS3Service);

}  // namespace ebro
