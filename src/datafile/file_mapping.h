#pragma once

#include <span>

#include "datafile/parquet_file.h"
#include "protocol/table_definition.h"

// From a file's own columns to the table's, whose names and types may since have changed.
namespace ebro {

/// For one thread.
class FileMapping {
 public:
  /// For a file whose columns have the table's own names, such as a checkpoint.
  FileMapping() = default;
  FileMapping(const TableDefinition& table, const ParquetFile& file)
      : table_(&table), has_julian_dates_(file.has_julian_dates()) {}

  /// The field of the file that holds the last of `path`, which runs down through structs.
  /// Null if the file has none.
  const FileField* Find(const ParquetFile& file, const arrow::FieldVector& path) const;

  /// Gives values from a file the type `row_type`. `type` is the same, with its metadata.
  /// Missing fields become null, narrower types are widened and variants are reassembled.
  Result<ArrayPtr> Conform(const ArrayPtr& values, const TypePtr& type,
                           const TypePtr& row_type) const;

  /// Which of the fields of a file, or of a struct in it, holds one of the table's.
  std::optional<int> Match(const arrow::FieldVector& stored, const arrow::Field& wanted) const;

 private:
  Result<ArrayPtr> ConformStruct(const arrow::StructArray& values, const TypePtr& type,
                                 const TypePtr& row_type) const;

  const TableDefinition* table_ = nullptr;
  bool has_julian_dates_ = false;
  mutable size_t next_ = 0;  // Fields are mostly asked for in their order.
};

}  // namespace ebro
