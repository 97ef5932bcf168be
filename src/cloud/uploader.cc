#include "cloud/uploader.h"

#include <algorithm>

#include "base/byte_buffer.h"

namespace ebro {
namespace {

using Verb = Client::Verb;

// S3 takes 10,000 parts of at least 5 MiB, R2 wants all but the last of one size, and Google a
// multiple of 256 KiB.
constexpr size_t kPartBytes = 6 << 20;
constexpr size_t kMostParts = 10'000;
constexpr int64_t kMostBytesInFlight = 48 << 20;
constexpr size_t kMostJobsInFlight = 256;

/// An upload in parts, which is aborted unless it is finished.
class Parts {
 public:
  Parts(Client& client, ObjectKey object) : client_(client), upload_{std::move(object)} {}
  ~Parts() {
    if (!is_open_) return;
    std::ignore = CatchAs(ErrorCode::kIo, [&] {
      return client_.Call(Verb::kDelete, upload_.object,
                          [&](Service& it) { return it.AbortUpload(upload_); });
    });
  }
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;

  bool has_failed() const { return has_failed_; }

  Status Open() {
    ARROW_RETURN_NOT_OK(Call([&](Service& service) { return service.StartUpload(upload_); }));
    is_open_ = true;
    return Status::OK();
  }

  Status Put(int part, std::string_view bytes) {
    std::string tag;
    ARROW_RETURN_NOT_OK(
        Call([&](Service& service) { return service.PutPart(upload_, part, bytes).Value(&tag); }));
    std::lock_guard lock(mutex_);
    tags_.resize(std::max<size_t>(tags_.size(), part + 1));
    tags_[part] = std::move(tag);
    return Status::OK();
  }

  Status Finish(int64_t size) {
    Status status = Call([&](Service& service) { return service.FinishUpload(upload_, tags_); });
    if (Is(status, ErrorCode::kFileNotFound)) {
      // The upload is gone if an earlier try finished it and its answer was lost.
      const auto stored = client_.Ask<ObjectInfo>(
          Verb::kRead, upload_.object, [&](Service& it) { return it.Head(upload_.object); });
      if (stored.ok() && stored->size == size) status = Status::OK();
    }
    is_open_ = !status.ok();
    return status;
  }

 private:
  Status Call(const std::function<Status(Service&)>& request) {
    Status status = client_.Call(Verb::kWrite, upload_.object, request);
    if (!status.ok()) has_failed_ = true;
    return status;
  }

  Client& client_;
  Upload upload_;
  bool is_open_ = false;
  std::atomic<bool> has_failed_ = false;
  std::mutex mutex_;
  std::vector<std::string> tags_;
};

}  // namespace

class Uploader::Writer final : public ObjectWriter {
 public:
  Writer(Uploader& uploader, std::string path, ObjectKey object)
      : uploader_(uploader), path_(std::move(path)), object_(std::move(object)) {}

  /// The abort must come after the last part, or the service may keep that.
  ~Writer() override { std::ignore = WaitFor(jobs_); }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  Status Append(std::string_view bytes) override {
    size_ += std::ssize(bytes);
    while (buffer_.size() + bytes.size() > kPartBytes) {
      const size_t fitting = kPartBytes - buffer_.size();
      Gather(bytes.substr(0, fitting));
      bytes.remove_prefix(fitting);
      ARROW_RETURN_NOT_OK(SendPart());
    }
    Gather(bytes);
    return Status::OK();
  }

  Status Close() override {
    JobPtr last;
    if (parts_) {
      ARROW_RETURN_NOT_OK(SendPart());
      last = uploader_.Start(
          0, [parts = std::move(parts_), jobs = std::exchange(jobs_, {}), size = size_] {
            ARROW_RETURN_NOT_OK(WaitFor(jobs));
            return parts->Finish(size);
          });
    } else {
      last = uploader_.Start(
          size_, [&client = uploader_.client_, object = object_, bytes = buffer_.Finish()] {
            return client.Call(Verb::kWrite, object, [&](Service& it) {
              return it.Put(object, std::string_view(*bytes), false).status();
            });
          });
    }
    std::lock_guard lock(uploader_.mutex_);
    uploader_.closed_[path_] = std::move(last);
    return Status::OK();
  }

 private:
  static Status WaitFor(const std::vector<JobPtr>& jobs) {
    Status status;
    for (const JobPtr& job : jobs) status &= job->Wait();
    return status;
  }

  void Gather(std::string_view bytes) {
    if (std::cmp_greater(size_, kPartBytes / 8)) buffer_.Reserve(kPartBytes - buffer_.size());
    buffer_.Append({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()});
  }

  Status SendPart() {
    if (!parts_) {
      ARROW_ASSIGN_OR_RAISE(const auto session, uploader_.client_.Current());
      is_in_order_ = session->service->takes_parts_in_order();
      parts_ = std::make_shared<Parts>(uploader_.client_, object_);
      jobs_.push_back(uploader_.Start(0, [parts = parts_] { return parts->Open(); }));
    }
    if (parts_->has_failed()) return WaitFor(jobs_);
    if (jobs_.size() > kMostParts)
      return Error(ErrorCode::kInvalidArgument, "{} would be larger than an upload can be", path_);
    const int64_t size = static_cast<int64_t>(buffer_.size());
    auto put = [parts = parts_, before = is_in_order_ ? jobs_.back() : jobs_.front(),
                part = static_cast<int>(jobs_.size() - 1), bytes = buffer_.Finish()] {
      ARROW_RETURN_NOT_OK(before->Wait());
      return parts->Put(part, std::string_view(*bytes));
    };
    jobs_.push_back(uploader_.Start(size, std::move(put)));
    return Status::OK();
  }

  Uploader& uploader_;
  std::string path_;
  ObjectKey object_;
  ByteBuffer buffer_;
  int64_t size_ = 0;
  bool is_in_order_ = false;
  std::shared_ptr<Parts> parts_;
  std::vector<JobPtr> jobs_;  // The one that opens the upload, then one for each part.
};

std::unique_ptr<ObjectWriter> Uploader::Create(std::string path, ObjectKey object) {
  return std::make_unique<Writer>(*this, std::move(path), std::move(object));
}

Uploader::JobPtr Uploader::Start(int64_t bytes, std::function<Status()> work) {
  std::unique_lock lock(mutex_);
  while (!in_flight_.empty() && (in_flight_.size() >= kMostJobsInFlight ||
                                 bytes_in_flight_ + bytes > kMostBytesInFlight)) {
    const JobPtr oldest = in_flight_.front().first;
    lock.unlock();
    std::ignore = oldest->Wait();  // Its own writer learns how it went.
    lock.lock();
    if (in_flight_.empty() || in_flight_.front().first != oldest) continue;
    bytes_in_flight_ -= in_flight_.front().second;
    in_flight_.pop_front();
  }
  bytes_in_flight_ += bytes;
  return in_flight_
      .emplace_back(std::make_shared<SharedJob>(*client_.surroundings().requests, std::move(work)),
                    bytes)
      .first;
}

Status Uploader::Await(const std::string& path) {
  std::unique_lock lock(mutex_);
  const auto found = closed_.find(path);
  if (found == closed_.end()) return Status::OK();
  const JobPtr job = found->second;
  lock.unlock();
  ARROW_RETURN_NOT_OK(job->Wait());
  lock.lock();
  closed_.erase(path);
  return Status::OK();
}

void Uploader::Forget(const std::string& path) {
  std::ignore = Await(path);
  std::lock_guard lock(mutex_);
  closed_.erase(path);
}

}  // namespace ebro
