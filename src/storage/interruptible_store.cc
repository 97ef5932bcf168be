#include "storage/interruptible_store.h"

#include <algorithm>
#include <mutex>

#include "base/byte_buffer.h"
#include "base/requests.h"

namespace ebro {
namespace {

using StorePtr = std::shared_ptr<ObjectStore>;

/// Keeps `store` alive for as long as its reader or writer, which a request may outlive us with.
template <typename T>
std::shared_ptr<T> ShareWithStore(std::unique_ptr<T> object, StorePtr store) {
  return {object.release(), [store = std::move(store)](T* owned) { delete owned; }};
}

BufferPtr CopyToBuffer(std::string_view bytes) {
  ByteBuffer copy;
  copy.Append({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()});
  return copy.Finish();
}

class InterruptibleReader final : public ObjectReader {
 public:
  explicit InterruptibleReader(std::shared_ptr<ObjectReader> reader) : reader_(std::move(reader)) {}

  int64_t size() const override { return reader_->size(); }

  Status ReadAt(int64_t offset, std::span<uint8_t> out) const override {
    // Allocated on this thread, whose allocator then reuses it.
    const auto buffer = std::make_shared<ByteBuffer>();
    const std::span bytes(buffer->Extend(out.size()), out.size());
    ARROW_RETURN_NOT_OK(RunInterruptibly(RequestKind::kOrdinary, [=, reader = reader_] {
      return reader->ReadAt(offset, {buffer->data(), bytes.size()});
    }));
    std::ranges::copy(bytes, out.begin());
    return Status::OK();
  }

 private:
  std::shared_ptr<ObjectReader> reader_;
};

class InterruptibleWriter final : public ObjectWriter {
 public:
  explicit InterruptibleWriter(std::shared_ptr<ObjectWriter> writer) : writer_(std::move(writer)) {}
  InterruptibleWriter(const InterruptibleWriter&) = delete;
  InterruptibleWriter& operator=(const InterruptibleWriter&) = delete;

  /// Destroying a writer that is open aborts its upload, which is a request.
  ~InterruptibleWriter() override {
    if (!writer_) return;
    std::ignore = CatchAs(ErrorCode::kIo, [&] {
      return RunInterruptibly(RequestKind::kCleanup,
                              [writer = std::move(writer_)] { return Status::OK(); });
    });
  }

  Status Append(std::string_view bytes) override {
    return RunInterruptibly(RequestKind::kOrdinary, [writer = writer_, copy = CopyToBuffer(bytes)] {
      return writer->Append(std::string_view(*copy));
    });
  }

  Status Close() override {
    ARROW_RETURN_NOT_OK(
        RunInterruptibly(RequestKind::kOrdinary, [writer = writer_] { return writer->Close(); }));
    writer_ = nullptr;
    return Status::OK();
  }

 private:
  std::shared_ptr<ObjectWriter> writer_;
};

class InterruptibleStore final : public ObjectStore {
 public:
  explicit InterruptibleStore(StorePtr store) : store_(std::move(store)) {}

  bool is_remote() const override { return store_->is_remote(); }

  Result<std::vector<ObjectInfo>> List(const std::string& directory,
                                       std::string_view first_name) override {
    return Forward(&ObjectStore::List, directory, std::string(first_name));
  }

  Result<std::optional<std::vector<ObjectInfo>>> ListIfShort(
      const std::string& directory) override {
    return Forward(&ObjectStore::ListIfShort, directory);
  }

  Result<std::vector<ObjectInfo>> ListTree(const std::string& directory,
                                           const Wanted& filter) override {
    // The filter refers to the caller's stack, so an abandoned request must not reach it.
    struct GuardedFilter {
      const Wanted* filter;
      std::mutex mutex;
    };
    const auto guarded = std::make_shared<GuardedFilter>(&filter);
    auto objects =
        Forward(&ObjectStore::ListTree, directory, Wanted([guarded](std::string_view path) {
          std::lock_guard lock(guarded->mutex);
          return guarded->filter != nullptr && (*guarded->filter)(path);
        }));
    std::lock_guard lock(guarded->mutex);
    guarded->filter = nullptr;
    return objects;
  }

  Result<ObjectInfo> Stat(const std::string& path) override {
    return Forward(&ObjectStore::Stat, path);
  }

  Result<std::string> Get(const std::string& path) override {
    return Forward(&ObjectStore::Get, path);
  }

  Result<std::unique_ptr<ObjectReader>> Open(const std::string& path, int64_t size_hint) override {
    ARROW_ASSIGN_OR_RAISE(auto reader, Forward(&ObjectStore::Open, path, size_hint));
    return std::make_unique<InterruptibleReader>(ShareWithStore(std::move(reader), store_));
  }

  Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(auto writer, Forward(&ObjectStore::Create, path));
    return std::make_unique<InterruptibleWriter>(ShareWithStore(std::move(writer), store_));
  }

  Status Sync(const std::string& directory, std::span<const std::string> paths) override {
    return Forward(&ObjectStore::Sync, directory, std::vector(paths.begin(), paths.end()));
  }

  Status PutIfAbsent(const std::string& path, std::string_view bytes,
                     Durability durability) override {
    return Forward<RequestKind::kCommit>(&ObjectStore::PutIfAbsent, path, std::string(bytes),
                                         durability);
  }

  Result<std::string> Claim(const std::string& path, std::string_view bytes,
                            Durability durability) override {
    return Forward<RequestKind::kCommit>(&ObjectStore::Claim, path, std::string(bytes), durability);
  }

  Status Put(const std::string& path, std::string_view bytes) override {
    return Forward(&ObjectStore::Put, path, std::string(bytes));
  }

  Status Delete(const std::string& path) override {
    return Forward<RequestKind::kCleanup>(&ObjectStore::Delete, path);
  }

  Result<bool> RemoveDirectory(const std::string& path) override {
    return Forward(&ObjectStore::RemoveDirectory, path);
  }

 private:
  /// The request owns its `arguments`.
  template <RequestKind kind = RequestKind::kOrdinary, typename Method, typename... Arguments>
  std::invoke_result_t<Method, ObjectStore&, const Arguments&...> Forward(Method method,
                                                                          Arguments... arguments) {
    return RunInterruptibly(kind, [store = store_, method, ... arguments = std::move(arguments)] {
      return std::invoke(method, *store, arguments...);
    });
  }

  StorePtr store_;
};

}  // namespace

std::shared_ptr<ObjectStore> MakeInterruptible(std::shared_ptr<ObjectStore> store) {
  return std::make_shared<InterruptibleStore>(std::move(store));
}

}  // namespace ebro
