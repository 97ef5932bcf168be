#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "write/pipeline.h"

namespace ebro {

/// The high-water marks that rows have moved, by column. Committing them with the rows is what
/// keeps values unique: writers that start from the same mark conflict, and all but one run again.
class IdentityMarks {
 public:
  static constexpr int64_t kRowsOfAPart = 1 << 30;
  /// Numbers each identity column that the data lacks. For one that it has, which must allow
  /// that, the mark moves past its values. This object must outlive the pipeline's use.
  Status AddTo(Pipeline& pipeline);

  /// Moves the marks of the columns that `data` lacks, so that each part of a job has a range of
  /// `kRowsOfAPart` values to itself.
  Status SkipParts(const TableDefinition& table, const arrow::Schema& data, int64_t parts);

  /// Moves each mark as far as it is in another schema of the table, if that is further.
  Status Include(const TableDefinition& table, const arrow::Schema& moved);

  /// Whether one of the marks is further in another schema of the table.
  Result<bool> IsExceededBy(const TableDefinition& table, const arrow::Schema& moved) const;

  bool empty() const { return marks_.empty(); }

  /// The table's metadata with the moved marks.
  Metadata Applied(const TableDefinition& table) const;

 private:
  std::map<int, std::optional<int64_t>> marks_;
};

}  // namespace ebro
