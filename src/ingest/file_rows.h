#pragma once

#include <memory>

#include "base/arrays.h"
#include "base/context.h"
#include "ebro/files.h"

namespace ebro {

/// The rows of a `FileSource`, which can be read more than once.
///
/// Types in text are guessed from the start of each file, so that the usual file is read once.
/// If a later value disproves a guess, the stream fails and `GuessedWrong` is true. The next
/// `Read` then looks at every row first, and guesses nothing.
class FileRows {
 public:
  enum class Purpose : uint8_t {
    kWrite,
    /// A merge may bring any columns, but all files the same: a null is not a column left out.
    kMerge,
    kMergeWithNewColumns,
  };

  /// `table` is the schema that drives the parsing; null if the files are to give one.
  static Result<std::unique_ptr<FileRows>> Open(const Context& context, const FileSource& source,
                                                SchemaPtr table, bool truncate_nanoseconds,
                                                Purpose purpose = Purpose::kWrite);

  virtual ~FileRows() = default;

  /// The stream must not outlive this object. With `needs_rows`, it fails if it ends without any.
  virtual Result<std::shared_ptr<arrow::RecordBatchReader>> Read(bool needs_rows) = 0;

  virtual bool GuessedWrong() const = 0;
};

}  // namespace ebro
