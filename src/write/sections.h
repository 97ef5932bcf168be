#pragma once

#include "scan/morsel.h"
#include "write/file_filler.h"
#include "write/spool.h"

namespace ebro {

/// New values for some rows of a file, which stay in their places.
struct Patch {
  /// `positions` ascend. `values` follows the table's schema, and is null where nothing changes.
  static Result<Patch> Make(Spool& spool, const std::vector<int64_t>& positions,
                            const arrow::ArrayVector& values);

  bool Overlaps(int64_t begin, int64_t end) const {
    return first_position < end && last_position >= begin;
  }

  int64_t first_position;
  int64_t last_position;
  std::vector<int> columns;
  Spool::Ticket rows;  // Those columns, then the positions.
};

/// Gives the filler a row group of another file, as its morsels, with patches from `spool`. If it
/// loses no row, and most of its bytes stay as they are, it stays whole, and the chunks in which no
/// value changes are copied as they are. Otherwise it goes in sections of the usual size.
Status AddRowGroup(const Context& context, std::span<const Morsel> group,
                   std::span<const Patch> patches, const Spool* spool, FileFiller& filler);

}  // namespace ebro
