#pragma once

#include <deque>

#include "base/executor.h"
#include "cloud/client.h"

namespace ebro {

/// Sends new objects up in the background. Writers wait once too much is on its way. Thread-safe.
class Uploader {
 public:
  explicit Uploader(Client& client) : client_(client) {}

  /// The object is on its way once the writer is closed. If it is not, the upload is aborted.
  std::unique_ptr<ObjectWriter> Create(std::string path, ObjectKey object);

  /// Waits for an object that is on its way, if it is.
  Status Await(const std::string& path);

  /// For when how it went no longer matters.
  void Forget(const std::string& path);

 private:
  class Writer;
  using JobPtr = std::shared_ptr<SharedJob>;

  JobPtr Start(int64_t bytes, std::function<Status()> work);

  Client& client_;
  std::mutex mutex_;
  std::deque<std::pair<JobPtr, int64_t>> in_flight_;
  int64_t bytes_in_flight_ = 0;
  std::map<std::string, JobPtr> closed_;
};

}  // namespace ebro
