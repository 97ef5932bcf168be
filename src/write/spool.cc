#include "write/spool.h"

#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include "base/byte_buffer.h"
#include "protocol/schema.h"

namespace ebro {

// A map is two levels to Arrow.
constexpr int kMostDepth = 2 * (kMostSchemaDepth + 1);

Result<Spool::Ticket> Spool::Put(BatchPtr batch) {
  if (const int64_t bytes = SizeOf(*batch); bytes < room_) {
    room_ -= bytes;
    const int64_t row_count = batch->num_rows();
    return Ticket{.held = std::move(batch), .bytes = bytes, .row_count = row_count};
  }
  room_ = 0;  // A later, smaller batch may be a slice that keeps a large one in memory.
  if (!file_) {
    ARROW_ASSIGN_OR_RAISE(Descriptor file,
                          Annotate(Descriptor::CreateUnnamed(directory_), "spilling to disk"));
    file_.emplace(std::move(file));
  }
  ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes,
                        arrow::ipc::SerializeRecordBatch(
                            *batch, {.max_recursion_depth = kMostDepth, .use_threads = false}));
  ARROW_RETURN_NOT_OK(Annotate(file_->Append(std::string_view(*bytes)), "spilling to disk"));
  if (!last_schema_ || !last_schema_->Equals(batch->schema(), /*check_metadata=*/true))
    last_schema_ = batch->schema();
  return Ticket{nullptr, last_schema_, std::exchange(size_, size_ + bytes->size()), bytes->size(),
                batch->num_rows()};
}

Result<BatchPtr> Spool::Get(const Ticket& ticket) const {
  if (ticket.held) return ticket.held;
  if (!file_) return Error(ErrorCode::kInternal, "nothing has been spilled");
  ByteBuffer bytes;
  ARROW_RETURN_NOT_OK(file_->ReadAt(
      ticket.offset, {bytes.Extend(ticket.bytes), static_cast<size_t>(ticket.bytes)}));
  arrow::io::BufferReader stream(bytes.Finish());
  return arrow::ipc::ReadRecordBatch(
      ticket.schema, nullptr, {.max_recursion_depth = kMostDepth, .use_threads = false}, &stream);
}

}  // namespace ebro
