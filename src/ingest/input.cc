#include "ingest/input.h"

#include <fcntl.h>
#include <glob.h>
#include <iconv.h>
#include <poll.h>
#include <unistd.h>

#include <filesystem>

#include <absl/strings/ascii.h>
#include <arrow/buffer.h>
#include <arrow/io/api.h>
#include <arrow/io/transform.h>
#include <arrow/util/compression.h>

#include "base/arrays.h"
#include "storage/descriptor.h"

namespace ebro {
namespace {

namespace io = arrow::io;
using Stream = std::shared_ptr<io::InputStream>;

constexpr int64_t kHeadBytes = 4096;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

Result<std::vector<std::string>> Expand(const std::string& pattern) {
  if (pattern == "-" || std::filesystem::exists(pattern)) return std::vector{pattern};
  if (pattern.contains("://"))
    return Error(ErrorCode::kUnsupportedFeature,
                 "files to load must be local; download it, or pipe it to standard input");
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  if (glob(pattern.c_str(), GLOB_ERR, nullptr, &found) != 0)
    return Error(ErrorCode::kFileNotFound, "no file matches {}", pattern);
  return std::vector<std::string>(found.gl_pathv, found.gl_pathv + found.gl_pathc);
}

Result<std::shared_ptr<io::RandomAccessFile>> CopyToDisk(
    const Context& context, const std::function<Result<BufferPtr>()>& read) {
  ARROW_ASSIGN_OR_RAISE(const Descriptor file,
                        Descriptor::CreateUnnamed(context.options().spill_directory));
  while (true) {
    ARROW_RETURN_NOT_OK(context.CheckStop());
    ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, read());
    if (bytes->size() == 0) return io::ReadableFile::Open(dup(file.number()));
    ARROW_RETURN_NOT_OK(file.Append(std::string_view(*bytes)));
  }
}

Result<std::shared_ptr<io::RandomAccessFile>> CopyPipe(const Context& context,
                                                       const std::string& path) {
  // Only poll() waits, for a writer or for its bytes, so that the call can be stopped.
  ARROW_ASSIGN_OR_RAISE(const Descriptor pipe, path == "-"
                                                   ? Descriptor::StandardInput()
                                                   : Descriptor::Open(path, O_RDONLY | O_NONBLOCK));
  return CopyToDisk(context, [&]() -> Result<BufferPtr> {
    pollfd request{.fd = pipe.number(), .events = POLLIN};
    while (TEMP_FAILURE_RETRY(poll(&request, 1, kCancellationPollInterval.count())) == 0)
      ARROW_RETURN_NOT_OK(context.CheckStop());
    std::string bytes(1 << 16, '\0');
    const auto count = TEMP_FAILURE_RETRY(read(pipe.number(), bytes.data(), bytes.size()));
    if (count < 0) return SystemError("read", path);
    bytes.resize(count);
    return arrow::Buffer::FromString(std::move(bytes));
  });
}

Result<Stream> Transcode(Stream stream, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1)
    return Error(ErrorCode::kInvalidArgument, "the encoding '{}' is unknown", encoding);
  const std::shared_ptr<void> converter(opened, iconv_close);
  // `pending` is the start of a character that the last piece ended in.
  auto convert = [converter, encoding,
                  pending = std::string()](const BufferPtr& piece) mutable -> Result<BufferPtr> {
    pending += std::string_view(*piece);
    std::string converted(pending.size() * 4, '\0');
    char* in = pending.data();
    char* out = converted.data();
    size_t in_left = pending.size();
    size_t out_left = converted.size();
    if (iconv(converter.get(), &in, &in_left, &out, &out_left) == SIZE_MAX &&
        (errno != EINVAL || piece->size() == 0)) {
      return Error(ErrorCode::kInvalidArgument, "the text is not valid {}", encoding);
    }
    pending.erase(0, pending.size() - in_left);
    converted.resize(converted.size() - out_left);
    return arrow::Buffer::FromString(std::move(converted));
  };
  return std::make_shared<io::TransformInputStream>(std::move(stream), std::move(convert));
}

Result<Stream> OpenDecompressed(const Input& input) {
  ARROW_ASSIGN_OR_RAISE(auto file, input.OpenFile());
  ARROW_ASSIGN_OR_RAISE(const int64_t size, file->GetSize());
  ARROW_ASSIGN_OR_RAISE(Stream stream, io::RandomAccessFile::GetStream(std::move(file), 0, size));
  if (input.compression == arrow::Compression::UNCOMPRESSED) return stream;
  ARROW_ASSIGN_OR_RAISE(const std::shared_ptr codec, arrow::util::Codec::Create(input.compression));
  ARROW_ASSIGN_OR_RAISE(const Stream plain, io::CompressedInputStream::Make(codec.get(), stream));
  return Stream(plain.get(), [plain, codec](const auto*) {});
}

Result<std::string> HeadOf(const Result<Stream>& stream) {
  ARROW_RETURN_NOT_OK(stream);
  ARROW_ASSIGN_OR_RAISE(const BufferPtr head, (*stream)->Read(kHeadBytes));
  return head->ToString();
}

arrow::Compression::type CompressionOf(std::string_view head) {
  if (head.starts_with("\x1F\x8B")) return arrow::Compression::GZIP;
  if (head.starts_with("\x28\xB5\x2F\xFD")) return arrow::Compression::ZSTD;
  if (head.starts_with("\x04\x22\x4D\x18")) return arrow::Compression::LZ4_FRAME;
  if (head.starts_with("BZh") && head.find("1AY&SY") == 4) return arrow::Compression::BZ2;
  return arrow::Compression::UNCOMPRESSED;
}

Result<FileKind> KindOf(const Input& input, const std::string& format) {
  static const std::map<std::string, FileKind> kinds = {
      {"csv", FileKind::kCsv},    {"tsv", FileKind::kCsv},         {"json", FileKind::kJson},
      {"jsonl", FileKind::kJson}, {"parquet", FileKind::kParquet}, {"arrow", FileKind::kArrow}};
  if (kinds.contains(format)) return kinds.at(format);
  if (!format.empty())
    return Error(ErrorCode::kInvalidArgument,
                 "the format cannot be '{}'; it is csv, tsv, json, parquet or arrow", format);
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, HeadOf(OpenDecompressed(input)));
  const std::string name =
      absl::AsciiStrToLower(std::filesystem::path(input.name).filename().string());
  const bool named_csv = name.contains(".csv") || name.contains(".tsv");
  const bool named_json = name.contains(".json") || name.contains(".ndjson");
  if (bytes.starts_with("PAR1") && !named_csv) return FileKind::kParquet;
  if (bytes.starts_with("ARROW1") || bytes.starts_with("\xFF\xFF\xFF\xFF")) return FileKind::kArrow;
  ARROW_ASSIGN_OR_RAISE(const std::string head, HeadOf(input.OpenStream()));
  const std::string_view text = absl::StripLeadingAsciiWhitespace(head);
  return !named_csv && (text.starts_with('{') || text.starts_with('[') || named_json)
             ? FileKind::kJson
             : FileKind::kCsv;
}

Result<Input> Examine(const Context& context, const std::string& path, const FileSource& source) {
  Input input{.name = path, .encoding = source.encoding};
  if (path != "-" && std::filesystem::is_directory(path)) {
    return Error(ErrorCode::kInvalidArgument, "it is a directory; name its files, as in '{}/*.csv'",
                 path);
  }
  if (path == "-" || !std::filesystem::is_regular_file(path))
    ARROW_RETURN_NOT_OK(CopyPipe(context, path).Value(&input.copy));
  if (path == "-") input.name = "standard input";
  ARROW_ASSIGN_OR_RAISE(const std::string head, HeadOf(OpenDecompressed(input)));
  input.compression = CompressionOf(head);
  ARROW_ASSIGN_OR_RAISE(input.kind, KindOf(input, source.format));
  if ((input.kind == FileKind::kParquet || input.kind == FileKind::kArrow) &&
      input.compression != arrow::Compression::UNCOMPRESSED) {
    ARROW_ASSIGN_OR_RAISE(const Stream plain, OpenDecompressed(input));
    ARROW_ASSIGN_OR_RAISE(input.copy, CopyToDisk(context, [&] { return plain->Read(1 << 20); }));
    input.compression = arrow::Compression::UNCOMPRESSED;
  }
  return input;
}

}  // namespace

Result<std::shared_ptr<io::RandomAccessFile>> Input::OpenFile() const {
  if (copy) return copy;
  return io::ReadableFile::Open(name);
}

Result<Stream> Input::OpenStream() const {
  const auto open = [&]() -> Result<Stream> {
    ARROW_ASSIGN_OR_RAISE(Stream stream, OpenDecompressed(*this));
    return encoding.empty() ? stream : Transcode(std::move(stream), encoding);
  };
  ARROW_ASSIGN_OR_RAISE(const std::string head, HeadOf(open()));
  ARROW_ASSIGN_OR_RAISE(Stream stream, open());
  if (head.starts_with(kByteOrderMark)) ARROW_RETURN_NOT_OK(stream->Advance(kByteOrderMark.size()));
  return stream;
}

Result<std::vector<Input>> FindInputs(const Context& context, const FileSource& source) {
  std::vector<Input> inputs;
  for (const std::string& pattern : source.paths) {
    ARROW_ASSIGN_OR_RAISE(const auto paths, Expand(pattern));
    for (const std::string& path : paths) {
      ARROW_ASSIGN_OR_RAISE(Input input, Annotate(Examine(context, path, source), path));
      inputs.push_back(std::move(input));
    }
  }
  if (inputs.empty()) return Error(ErrorCode::kInvalidArgument, "there are no files to write");
  return inputs;
}

}  // namespace ebro
