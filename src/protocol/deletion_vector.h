#pragma once

#include "base/context.h"
#include "protocol/actions.h"
#include "protocol/row_set.h"
#include "storage/location.h"

namespace ebro {

/// Fetches and checks the rows that a vector masks in a file of `file_rows` rows. Without a
/// vector there are none.
Result<RowSet> LoadMaskedRows(const Location& table, const std::optional<DeletionVector>& vector,
                              int64_t file_rows);

/// The URI of the file that holds a vector, as the log would spell it; unset for an inline one.
Result<std::optional<std::string>> UriOfVector(const DeletionVector& vector);

/// The content of a new file of deletion vectors.
class DeletionVectorFile {
 public:
  explicit DeletionVectorFile(const Context& context);

  /// Relative to the table's root.
  const std::string& path() const { return path_; }
  const std::string& bytes() const { return bytes_; }

  /// Adds a vector, and yields `file` as masked by that one alone.
  DataFile Mask(DataFile file, int64_t file_rows, const RowSet& masked);

 private:
  std::string encoded_uuid_;
  std::string path_;
  std::string bytes_;
};

}  // namespace ebro
