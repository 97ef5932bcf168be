#pragma once

#include <optional>

#include "base/arrays.h"
#include "storage/descriptor.h"

namespace ebro {

/// Batches that are put aside: in memory as far as a budget goes, and then in a file. That has no
/// name, so it goes with the process. One thread may put while others get.
class Spool {
 public:
  struct Ticket {
    BatchPtr held;  // Null if it is in the file.
    SchemaPtr schema;
    int64_t offset = 0;
    int64_t bytes = 0;
    int64_t row_count = 0;
  };

  /// An empty `directory` means the temporary one.
  Spool(std::string directory, int64_t memory_bytes)
      : directory_(std::move(directory)), room_(memory_bytes) {}

  /// If about so many bytes will not fit in memory, none stay there: they would save little.
  void Expect(double bytes) {
    if (bytes > static_cast<double>(room_)) room_ = 0;
  }

  void AddCapacity(int64_t size_bytes) { room_ += size_bytes; }

  Result<Ticket> Put(BatchPtr batch);
  Result<BatchPtr> Get(const Ticket& ticket) const;

 private:
  std::string directory_;
  int64_t room_;
  std::optional<Descriptor> file_;
  int64_t size_ = 0;
  SchemaPtr last_schema_;  // Tickets share it, as a wide schema is larger than a small batch.
};

}  // namespace ebro
