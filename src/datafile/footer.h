#pragma once

#include <arrow/io/interfaces.h>
#include <parquet/metadata.h>

#include "base/arrays.h"

namespace ebro {

/// The parsed end of a Parquet file. Immutable.
struct Footer {
  /// Large ones are remembered by their bytes, which are read every time, so none can be stale.
  /// Throws as libparquet does.
  static Result<std::shared_ptr<const Footer>> Read(arrow::io::RandomAccessFile& file,
                                                    int64_t size);

  std::shared_ptr<parquet::FileMetaData> metadata;
  int64_t rows = 0;
  std::string writer_schema;
  bool has_julian_dates = false;
};

}  // namespace ebro
