#include <absl/strings/ascii.h>
#include <arrow/builder.h>
#include <arrow/csv/chunker.h>
#include <arrow/csv/parser.h>

#include "base/value_text.h"
#include "ingest/csv_dialect.h"
#include "ingest/text_syntax.h"

namespace ebro {
namespace {

using arrow::csv::BlockParser;

/// The cells of a block.
class Cells {
 public:
  Cells(const TextBlock& block, const CsvDialect& dialect) : block_(block), dialect_(dialect) {}

  Status Parse() {
    has_quotes_ = dialect_.parsing.quoting && block_.text().contains('"');
    if (const auto stray = has_quotes_ ? FindStrayQuote(block_.text(), dialect_.parsing.delimiter)
                                       : std::nullopt) {
      return block_.At(
          *stray, "",
          Error(ErrorCode::kInvalidArgument,
                "text follows a closing quote; inside a quoted cell, a quote is written twice"));
    }
    ARROW_ASSIGN_OR_RAISE(parser_, ParseRows(INT32_MAX, nullptr));
    FindNonRows();
    return Status::OK();
  }

  int64_t rows() const { return parser_->num_rows(); }

  /// Calls `visit(text, is_null)`, which yields a status, for each row's cell.
  template <typename Visit>
  Status ForEach(int column, Visit visit) const {
    int32_t row = 0;
    const Status status = parser_->VisitColumn(
        column, [&](const uint8_t* data, uint32_t size, bool quoted, bool /*missing*/) {
          if (skipped_[row++] != 0) return Status::OK();
          std::string_view text = AsText({data, size});
          if (dialect_.padded && !quoted) {
            text = absl::StripAsciiWhitespace(text);
            quoted = text.size() > 1 && text[0] == '"' && text.find('"', 1) == text.size() - 1;
            if (quoted) text = text.substr(1, text.size() - 2);
          }
          return visit(text, text.empty() && !quoted);
        });
    return status.ok() ? status : block_.At(OffsetOf(row - 1), dialect_.header[column], status);
  }

 private:
  /// `end` gets how many bytes the rows take.
  Result<std::unique_ptr<BlockParser>> ParseRows(int32_t most_rows, uint32_t* end) const {
    Status ragged;
    arrow::csv::ParseOptions options = dialect_.parsing;
    options.quoting = has_quotes_;  // It is faster without.
    options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
      if (row.text.find_first_not_of(std::string{' ', '\t', '\r', '\x1A', options.delimiter}) ==
          row.text.npos)
        return arrow::csv::InvalidRowResult::Skip;
      ragged = block_.At(
          row.text.data() - block_.text().data(), "",
          Error(ErrorCode::kSchemaMismatch, "the row has {} cell{}, and the header {}: {}",
                row.actual_columns, row.actual_columns == 1 ? "" : "s", row.expected_columns,
                Utf8Prefix(row.text, 100)));
      return arrow::csv::InvalidRowResult::Error;
    };
    auto parser = std::make_unique<BlockParser>(
        options, static_cast<int32_t>(dialect_.header.size()), -1, most_rows);
    uint32_t size = 0;
    const Status status = parser->ParseFinal(block_.text(), end != nullptr ? end : &size);
    ARROW_RETURN_NOT_OK(ragged & status);
    return parser;
  }

  size_t OffsetOf(int32_t row) const {
    uint32_t end = 0;
    if (row > 0) std::ignore = ParseRows(row, &end);
    return block_.text().find_first_not_of("\r\n", end);
  }

  /// Marks rows of empty cells, and the header where files that were joined repeat it.
  void FindNonRows() {
    constexpr uint8_t kBlank = 1;
    constexpr uint8_t kHeader = 2;
    skipped_.assign(rows(), dialect_.header.size() > 1 ? kBlank | kHeader : kBlank);
    for (int column = 0;
         column < std::ssize(dialect_.header) && std::ranges::count(skipped_, 0) < rows();
         ++column) {
      uint8_t* flags = skipped_.data();
      std::ignore = parser_->VisitColumn(
          column, [&](const uint8_t* data, uint32_t size, bool quoted, bool /*missing*/) {
            const std::string_view text = absl::StripAsciiWhitespace(AsText({data, size}));
            *flags++ &= (text.empty() && !quoted ? kBlank : 0) |
                        (text == dialect_.header[column] ? kHeader : 0);
            return Status::OK();
          });
    }
  }

  const TextBlock& block_;
  const CsvDialect& dialect_;
  bool has_quotes_ = false;
  std::unique_ptr<BlockParser> parser_;
  std::vector<uint8_t> skipped_;
};

class CsvSyntax final : public TextSyntax {
 public:
  explicit CsvSyntax(CsvDialect dialect) : dialect_(std::move(dialect)) {}

  std::pair<Survey, size_t> Header() const override {
    Survey columns;
    for (const std::string& name : dialect_.header) columns.children.push_back({.name = name});
    return {std::move(columns), dialect_.rows_start};
  }

  bool SuggestsDecimalComma() const override { return dialect_.parsing.delimiter == ';'; }

  Result<size_t> Cut(std::span<char> bytes, bool is_last) const override {
    const std::string_view text(bytes.data(), bytes.size());
    if (!text.contains('"')) return is_last ? text.size() : text.find_last_of("\r\n") + 1;
    // A quote that is never closed would swallow the rows after it. A line end tells if one is
    // open.
    const std::string ended = is_last ? std::string(text) + '\n' : "";
    BufferPtr whole;
    BufferPtr rest;
    ARROW_RETURN_NOT_OK(
        arrow::csv::MakeChunker(dialect_.parsing)
            ->Process(std::make_shared<arrow::Buffer>(is_last ? ended : text), &whole, &rest));
    return std::min<size_t>(whole->size(), text.size());
  }

  Status SurveyRows(const TextBlock& block, Survey& columns) const override {
    Cells cells(block, dialect_);
    ARROW_RETURN_NOT_OK(cells.Parse());
    for (int i = 0; i < std::ssize(columns.children); ++i) {
      ARROW_RETURN_NOT_OK(cells.ForEach(i, [&](std::string_view text, bool is_null) {
        if (!is_null) columns.children[i].Add(text, Survey::Origin::kCell);
        return Status::OK();
      }));
    }
    return Status::OK();
  }

  Result<arrow::ArrayVector> Convert(const TextBlock& block,
                                     const std::vector<ColumnFormat>& formats) const override {
    Cells cells(block, dialect_);
    ARROW_RETURN_NOT_OK(cells.Parse());
    arrow::ArrayVector columns;
    for (int i = 0; i < std::ssize(formats); ++i) {
      if (!formats[i].field) {
        ARROW_RETURN_NOT_OK(cells.ForEach(i, [](std::string_view, bool is_null) {
          return is_null ? Status::OK()
                         : Error(ErrorCode::kSchemaMismatch, "there is a value under no name");
        }));
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(formats[i].field->type()));
      ARROW_RETURN_NOT_OK(builder->Reserve(cells.rows()));
      const bool holds_json = is_nested(formats[i].field->type()->id());
      CellReader reader(formats[i], *builder);
      ARROW_RETURN_NOT_OK(cells.ForEach(i, [&](std::string_view text, bool is_null) {
        if (is_null) return builder->AppendNull();
        if (holds_json) return AppendJsonText(text, formats[i], *builder);
        return reader.Append(text) ? Status::OK() : reader.Refusal(text);
      }));
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), builder->Finish());
    }
    return columns;
  }

 private:
  CsvDialect dialect_;
};

}  // namespace

Result<std::unique_ptr<TextSyntax>> MakeCsvSyntax(std::string_view head, bool is_whole,
                                                  const FileSource& source,
                                                  const arrow::Schema* table) {
  ARROW_ASSIGN_OR_RAISE(CsvDialect dialect, CsvDialect::Detect(head, is_whole, source, table));
  return std::make_unique<CsvSyntax>(std::move(dialect));
}

}  // namespace ebro
