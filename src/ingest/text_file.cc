#include "ingest/text_file.h"

#include <algorithm>
#include <deque>

#include <absl/strings/str_split.h>
#include <arrow/array.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>

#include "base/array_size.h"
#include "base/value_text.h"

namespace ebro {
namespace {

constexpr size_t kBlockBytes = 2 << 20;
constexpr size_t kLongestRecord = 256 << 20;

/// A line ends at LF, or in a file without any at CR.
int64_t CountLines(std::string_view text) {
  const char end = text.contains('\n') ? '\n' : '\r';
  int64_t count = 0;
  for (size_t at = text.find(end); at != text.npos; at = text.find(end, at + 1)) ++count;
  return count;
}

Status CheckText(const TextBlock& block) {
  const auto is_text = [](std::string_view text) {
    return IsValidUtf8(text) && !text.contains('\0');
  };
  if (is_text(block.text())) return Status::OK();
  const auto lines = absl::StrSplit(block.text(), '\n');
  const std::string_view bad = *std::find_if_not(lines.begin(), lines.end(), is_text);
  return block.At(
      bad.data() - block.text().data(), "",
      Error(ErrorCode::kInvalidArgument,
            "the text {}; set the option encoding, for example to windows-1252 or utf-16",
            IsValidUtf8(bad) ? "has a NUL byte, so it may be damaged, or is not UTF-8"
                             : "is not UTF-8"));
}

/// Runs `work` on the blocks of a file, a few at once, and yields the results in order.
template <typename T>
class BlockPipeline {
 public:
  BlockPipeline(const Context& context, const TextSyntax& syntax,
                std::shared_ptr<arrow::io::InputStream> stream, size_t window,
                int64_t max_line_count, std::function<Result<T>(const TextBlock&)> work)
      : context_(context),
        syntax_(syntax),
        stream_(std::move(stream)),
        window_(window),
        max_line_count_(max_line_count),
        work_(std::move(work)),
        to_skip_(syntax.Header().second) {}

  bool exhausted() const { return ended_ && jobs_.empty(); }

  /// Only while not `exhausted`.
  Result<T> Next() {
    while (!ended_ && jobs_.size() < window_) {
      ARROW_RETURN_NOT_OK(context_.CheckStop());
      ARROW_ASSIGN_OR_RAISE(std::shared_ptr<TextBlock> block, NextBlock());
      jobs_.emplace_back(context_.executor(), [this, block]() -> Result<T> {
        ARROW_RETURN_NOT_OK(CheckText(*block));
        return work_(*block);
      });
    }
    Result<T> result = jobs_.front().Wait();
    jobs_.pop_front();
    return result;
  }

 private:
  /// 0 unless the bytes have more lines than a block may, and a record ends within those.
  Result<size_t> CutAtMaxLineCount(ByteBuffer& bytes) const {
    if (std::cmp_greater_equal(max_line_count_, bytes.size())) return 0;
    const std::string_view text = AsText(bytes.bytes());
    size_t size = 0;
    for (int64_t line = 0; line < max_line_count_; ++line) {
      size = text.find('\n', size) + 1;
      if (size == 0) return 0;
    }
    return syntax_.Cut({bytes.as<char>(), size}, /*is_last=*/false);
  }

  Result<std::shared_ptr<TextBlock>> NextBlock() {
    auto block = std::make_shared<TextBlock>(TextBlock{std::exchange(rest_, {}), line_});
    ByteBuffer& bytes = block->bytes;
    if (to_skip_ > 0) {
      ARROW_ASSIGN_OR_RAISE(const BufferPtr header,
                            stream_->Read(static_cast<int64_t>(std::exchange(to_skip_, 0))));
      block->first_line += CountLines(std::string_view(*header));
    }
    ARROW_ASSIGN_OR_RAISE(size_t cut, CutAtMaxLineCount(bytes));
    while (cut == 0 && !ended_) {
      if (bytes.size() > kLongestRecord)
        return block->At(0, "",
                         Error(ErrorCode::kInvalidArgument,
                               "a record is longer than 256 MiB; is a quote never closed?"));
      const size_t wanted = std::max(kBlockBytes, bytes.size());
      uint8_t* to = bytes.Reserve(wanted);
      ARROW_ASSIGN_OR_RAISE(const int64_t count, stream_->Read(static_cast<int64_t>(wanted), to));
      bytes.EndAt(to + count);
      ARROW_ASSIGN_OR_RAISE(cut, CutAtMaxLineCount(bytes));
      if (cut > 0) break;
      ended_ = std::cmp_less(count, wanted);
      ARROW_ASSIGN_OR_RAISE(cut, syntax_.Cut({bytes.as<char>(), bytes.size()}, ended_));
    }
    if (ended_ && cut < bytes.size())
      return block->At(cut, "", Error(ErrorCode::kInvalidArgument, "a quote is never closed"));
    rest_.Reserve(bytes.size() - cut + kBlockBytes);
    rest_.Append(bytes.bytes().subspan(cut));
    bytes.EndAt(bytes.data() + cut);
    line_ = block->first_line + CountLines(block->text());
    return block;
  }

  const Context& context_;
  const TextSyntax& syntax_;
  std::shared_ptr<arrow::io::InputStream> stream_;
  size_t window_;
  int64_t max_line_count_;
  std::function<Result<T>(const TextBlock&)> work_;
  size_t to_skip_;
  ByteBuffer rest_;
  int64_t line_ = 1;
  bool ended_ = false;
  std::deque<Job<Result<T>>> jobs_;
};

size_t FullWindow(const Context& context) {
  return std::clamp<size_t>(context.window_bytes() / kBlockBytes / 4, 1,
                            size_t{3} * context.executor().threads());
}

}  // namespace

Status TextBlock::At(size_t offset, std::string_view column, const Status& failure) const {
  const int64_t line = first_line + CountLines(text().substr(0, offset));
  return Annotate(failure, column.empty() ? fmt::format("line {}", line)
                                          : fmt::format("line {}, column '{}'", line, column));
}

Result<TextFile> TextFile::Open(const Context& context, const Input& input,
                                const FileSource& source, const arrow::Schema* table) {
  constexpr int64_t kHeadBytes = 1 << 20;
  ARROW_ASSIGN_OR_RAISE(const auto stream, input.OpenStream());
  TextBlock head;
  uint8_t* to = head.bytes.Reserve(kHeadBytes);
  ARROW_ASSIGN_OR_RAISE(const int64_t count, stream->Read(kHeadBytes, to));
  const bool is_whole = count < kHeadBytes;
  head.bytes.EndAt(to + (is_whole ? count : AsText({to, kHeadBytes}).find_last_of("\r\n,") + 1));
  ARROW_RETURN_NOT_OK(CheckText(head));
  if (input.kind == FileKind::kJson) return TextFile(context, input, MakeJsonSyntax(head.text()));
  ARROW_ASSIGN_OR_RAISE(auto syntax, MakeCsvSyntax(head.text(), is_whole, source, table));
  return TextFile(context, input, std::move(syntax));
}

Result<SurveyedFile> TextFile::SurveyRows(bool everything) const {
  ARROW_ASSIGN_OR_RAISE(auto stream, input_.OpenStream());
  const Survey header = syntax_->Header().first;
  BlockPipeline<Survey> surveys(context_, *syntax_, std::move(stream),
                                everything ? FullWindow(context_) : 1, /*max_line_count=*/INT64_MAX,
                                [&](const TextBlock& block) -> Result<Survey> {
                                  Survey columns = header;
                                  ARROW_RETURN_NOT_OK(syntax_->SurveyRows(block, columns));
                                  return columns;
                                });
  SurveyedFile file{input_.name, header, syntax_->SuggestsDecimalComma()};
  do {
    ARROW_ASSIGN_OR_RAISE(const Survey block, surveys.Next());
    // The columns of CSV go by position, as their names may be empty.
    for (size_t i = 0; i < header.children.size(); ++i)
      file.columns.children[i].Add(block.children[i]);
    if (header.children.empty()) file.columns.Add(block);
    file.is_complete = surveys.exhausted();
  } while (everything && !file.is_complete);
  return file;
}

Result<BatchSource> TextFile::Read(const std::vector<ColumnFormat>& formats) const {
  ARROW_ASSIGN_OR_RAISE(auto stream, input_.OpenStream());
  // A short JSON record still takes a slot in every column.
  const int64_t min_row_bytes = 1 + GetMinRowBytes(arrow::StructType(SchemaOf(formats)->fields()));
  const int64_t max_line_count =
      input_.kind == FileKind::kJson ? 1 + (4 * kBlockBytes / min_row_bytes) : INT64_MAX;
  const auto blocks = std::make_shared<BlockPipeline<arrow::ArrayVector>>(
      context_, *syntax_, std::move(stream), FullWindow(context_), max_line_count,
      [&](const TextBlock& block) { return syntax_->Convert(block, formats); });
  return BatchSource([blocks, schema = SchemaOf(formats)]() -> Result<BatchPtr> {
    if (blocks->exhausted()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector columns, blocks->Next());
    return arrow::RecordBatch::Make(schema, columns.empty() ? 0 : columns[0]->length(), columns);
  });
}

}  // namespace ebro
