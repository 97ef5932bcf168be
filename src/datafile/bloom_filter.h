#pragma once

#include <vector>

#include "datafile/parquet_file.h"

namespace ebro {

/// Unmarks the row groups whose Bloom filter for a leaf shows that they hold none of `values`.
/// These have no nulls, and are of the type that the leaf has in the file.
Status RuleOutByBloomFilters(const ParquetFile& file, int leaf, const ArrayPtr& values,
                             std::vector<bool>& row_groups);

}  // namespace ebro
