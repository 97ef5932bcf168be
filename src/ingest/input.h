#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <arrow/io/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include "base/context.h"
#include "ebro/files.h"

namespace ebro {

enum class FileKind : uint8_t { kCsv, kJson, kParquet, kArrow };

/// A file to load. Pipes are copied to disk first, so each can be read more than once.
struct Input {
  /// From the start, decompressed, and for text in UTF-8 without a byte-order mark.
  Result<std::shared_ptr<arrow::io::InputStream>> OpenStream() const;

  /// The stored bytes. Parquet and Arrow files are never compressed here.
  Result<std::shared_ptr<arrow::io::RandomAccessFile>> OpenFile() const;

  std::string name;
  FileKind kind = FileKind::kCsv;
  arrow::Compression::type compression = arrow::Compression::UNCOMPRESSED;
  std::string encoding;
  std::shared_ptr<arrow::io::RandomAccessFile> copy;  // Of a pipe, or of decompressed bytes.
};

/// Expands patterns, and finds out what each file is.
Result<std::vector<Input>> FindInputs(const Context& context, const FileSource& source);

}  // namespace ebro
