#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/byte_buffer.h"
#include "ebro/files.h"
#include "ingest/cell_reader.h"
#include "ingest/survey.h"

namespace ebro {

/// Whole records of a file.
struct TextBlock {
  std::string_view text() const { return AsText(bytes.bytes()); }

  /// A failure with the line that `offset` is on, and the column if there is one.
  Status At(size_t offset, std::string_view column, const Status& failure) const;

  ByteBuffer bytes;
  int64_t first_line = 1;
};

/// What CSV and JSON each do in their own way, for one file. Thread-safe.
class TextSyntax {
 public:
  virtual ~TextSyntax() = default;

  /// The columns that are known before any row is, and how many bytes come before the rows.
  virtual std::pair<Survey, size_t> Header() const { return {}; }
  virtual bool SuggestsDecimalComma() const { return false; }

  /// How much of `text`, which starts at a record, is whole records. It may blank out what stands
  /// between those.
  virtual Result<size_t> Cut(std::span<char> text, bool is_last) const = 0;

  /// `columns` starts as `Header` gave it.
  virtual Status SurveyRows(const TextBlock& block, Survey& columns) const = 0;

  /// One array for each format that has a field.
  virtual Result<arrow::ArrayVector> Convert(const TextBlock& block,
                                             const std::vector<ColumnFormat>& formats) const = 0;
};

/// `head` is the start of the file.
Result<std::unique_ptr<TextSyntax>> MakeCsvSyntax(std::string_view head, bool is_whole,
                                                  const FileSource& source,
                                                  const arrow::Schema* table);
std::unique_ptr<TextSyntax> MakeJsonSyntax(std::string_view head);

/// Appends the value that JSON text spells, for a nested column of CSV.
Status AppendJsonText(std::string_view text, const ColumnFormat& format,
                      arrow::ArrayBuilder& builder);

}  // namespace ebro
