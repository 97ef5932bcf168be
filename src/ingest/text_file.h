#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "ingest/column_formats.h"
#include "ingest/input.h"
#include "ingest/text_syntax.h"

namespace ebro {

/// Yields batches, then null.
using BatchSource = std::function<Result<BatchPtr>()>;

/// A CSV or JSON file. Its blocks are cut in turn and parsed in parallel.
class TextFile {
 public:
  static Result<TextFile> Open(const Context& context, const Input& input, const FileSource& source,
                               const arrow::Schema* table);

  /// Surveys the first block, or `everything`.
  Result<SurveyedFile> SurveyRows(bool everything) const;

  /// `formats` and this object must outlive the result.
  Result<BatchSource> Read(const std::vector<ColumnFormat>& formats) const;

 private:
  TextFile(const Context& context, const Input& input, std::unique_ptr<TextSyntax> syntax)
      : context_(context), input_(input), syntax_(std::move(syntax)) {}

  const Context& context_;
  const Input& input_;
  std::unique_ptr<TextSyntax> syntax_;
};

}  // namespace ebro
