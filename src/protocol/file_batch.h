#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/arrays.h"
#include "protocol/actions.h"

namespace ebro {

/// How much of each file action to load. Each level includes those before it.
enum class Detail : uint8_t {
  kIdentity,  // Path and deletion vector.
  kLayout,    // Size and partition values: enough to read the file.
  kStats,
  kAll,  // Enough to write a checkpoint, tombstones included.
};

/// Some `add` or `remove` actions, as columns that are named as in the log. Immutable.
class FileBatch {
 public:
  /// The struct type of a batch at a level of detail.
  static TypePtr TypeAt(Detail detail);

  explicit FileBatch(std::shared_ptr<arrow::StructArray> rows);

  int64_t size() const;

  /// Null if the batch's detail does not include the column.
  ArrayPtr column(const std::string& name) const;

  std::string_view path(int64_t row) const;
  std::optional<DeletionVector> deletion_vector(int64_t row) const;
  DataFile Get(int64_t row) const;

  /// `rows` are ascending.
  Result<FileBatch> Take(const RowList& rows) const;

 private:
  std::shared_ptr<arrow::StructArray> rows_;
  const arrow::StringArray* paths_;
  const arrow::StructArray* vectors_;
};

using FileList = std::vector<FileBatch>;

int64_t CountFiles(const FileList& files);

int64_t SumSizes(const FileList& files);
int64_t SumSizes(std::span<const DataFile> files);

std::vector<DataFile> ListFiles(const FileList& files);

}  // namespace ebro
