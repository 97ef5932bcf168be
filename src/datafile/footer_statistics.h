#pragma once

#include "datafile/parquet_file.h"
#include "datafile/statistics.h"

// What the footer of a file, by any writer, says about its values.
namespace ebro {

/// Of a column that is stored as Ebro would store it.
ValueRange DecodeRange(const std::string& min, const std::string& max,
                       const parquet::ColumnDescriptor& column);

/// Gives `chunk` the nulls and the range of a stored one. False if that has too few statistics, or
/// ones that cannot be trusted.
bool TakeStatistics(const parquet::ColumnChunkMetaData& stored,
                    const parquet::ColumnDescriptor& column, EncodedChunk& chunk);

/// The statistics for the log, as far as the footer has them.
Result<std::string> StatisticsFromFooter(const ParquetFile& file, const TableDefinition& table,
                                         const StatisticsPlan& plan);

/// Other writers leave NaN out of a float's bounds, and the log's must not.
bool MayHideNaN(const ParquetFile& file, const parquet::ColumnDescriptor& column);

}  // namespace ebro
