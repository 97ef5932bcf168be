#pragma once

#include "datafile/parquet_file.h"
#include "datafile/row_group_encoder.h"

namespace ebro {

/// The chunks of one top-level column of a row group, ready to go into a new file as they are.
/// Empty if that would not do: if the column is stored otherwise than `format` has it at `field`,
/// or lacks the statistics that the new file needs.
Result<std::vector<EncodedChunk>> CopyColumn(const FilePtr& file, int row_group,
                                             const FileField& column, const FileFormat& format,
                                             int field);

}  // namespace ebro
