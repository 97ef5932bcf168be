#pragma once

#include <vector>

#include "datafile/column_reader.h"
#include "datafile/file_mapping.h"
#include "expr/bound.h"

namespace ebro {

/// Narrows a file down to the rows that its own statistics and Bloom filters cannot rule out.
class FooterPruner {
 public:
  /// `constants` follows the schema, with one row for each partition column and null for others.
  FooterPruner(const ParquetFile& file, const TableDefinition& table, const Bound& condition,
               const arrow::ArrayVector& constants)
      : file_(file), table_(table), condition_(condition), constants_(constants) {}

  Result<RowList> RowGroups() const;

  /// Uses the page indexes, if there are any. The ranges are ascending and do not touch.
  Result<std::vector<RowRange>> Rows(int row_group) const;

 private:
  const ParquetFile& file_;
  const TableDefinition& table_;
  const Bound& condition_;
  const arrow::ArrayVector& constants_;
};

}  // namespace ebro
