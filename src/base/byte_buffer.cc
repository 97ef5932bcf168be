#include "base/byte_buffer.h"

#include <algorithm>
#include <new>

namespace ebro {

void ByteBuffer::Grow(size_t least) {
  const size_t capacity = std::max(least, size_ * 2);
  auto grown = arrow::AllocateResizableBuffer(static_cast<int64_t>(capacity));
  if (!grown.ok()) throw std::bad_alloc();
  std::copy_n(data_, size_, (*grown)->mutable_data());
  memory_ = std::move(*grown);
  data_ = memory_->mutable_data();
  capacity_ = capacity;
}

BufferPtr ByteBuffer::FinishCompact() {
  constexpr size_t kMaxUnusedBytes = 256 << 10;
  if (capacity_ > (4 * size_) + kMaxUnusedBytes) Grow(size_ + kSlack);
  return Finish();
}

BufferPtr ByteBuffer::Finish() {
  Reserve(0);
  std::ignore = memory_->Resize(static_cast<int64_t>(size_), /*shrink_to_fit=*/false);
  BufferPtr finished = std::move(memory_);
  *this = {};
  return finished;
}

}  // namespace ebro
