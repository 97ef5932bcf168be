#include "protocol/deletion_vector.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <arrow/util/crc32.h>

namespace ebro {
namespace {

constexpr std::string_view kZ85 =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
constexpr std::string_view kPortableMagic = "\xD1\xD3\x39\x64";  // 1681511377, little-endian.
constexpr uint32_t kNativeMagic = 1681511376;
constexpr size_t kEncodedUuidSize = 20;
constexpr char kFileVersion = 1;

Status Corrupt(std::string_view what) { return MakeError(ErrorCode::kCorruptTable, what); }

uint64_t BigEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (const unsigned char byte : bytes) value = (value << 8) | byte;
  return value;
}

void AppendBigEndian(uint32_t word, std::string& bytes) {
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(word >> shift);
}

std::string EncodeZ85(std::string_view bytes) {
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(4)) {
    const uint64_t word = BigEndian(bytes.substr(0, 4));
    for (uint64_t unit = 85ULL * 85 * 85 * 85; unit > 0; unit /= 85) text += kZ85[word / unit % 85];
  }
  return text;
}

Result<std::string> DecodeZ85(std::string_view text) {
  if (text.size() % 5 != 0 || text.find_first_not_of(kZ85) != text.npos) {
    return Corrupt("it is not valid Z85");
  }
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(5)) {
    // Rust's z85 marks each byte that the last word lacks with a '#', which starts no valid word.
    const size_t lacking = text.size() == 5 ? std::min<size_t>(text.find_first_not_of('#'), 4) : 0;
    uint32_t word = 0;
    for (const char digit : text.substr(lacking, 5 - lacking))
      word = (word * 85) + kZ85.find(digit);
    AppendBigEndian(word, bytes);
    bytes.erase(bytes.size() - 4, lacking);
  }
  return bytes;
}

std::string FileName(std::string_view uuid) {
  return fmt::format("deletion_vector_{}.bin",
                     FormatUuid(BigEndian(uuid.substr(0, 8)), BigEndian(uuid.substr(8))));
}

Result<std::string> ReadBytes(const Location& table, const DeletionVector& descriptor) {
  const int64_t size = descriptor.size_in_bytes;
  ARROW_ASSIGN_OR_RAISE(const auto uri, UriOfVector(descriptor));
  if (!uri) {
    ARROW_ASSIGN_OR_RAISE(const std::string padded, DecodeZ85(descriptor.path_or_inline));
    return padded.substr(0, size);
  }
  ARROW_ASSIGN_OR_RAISE(const std::string path, table.Resolve(*uri));
  const int64_t offset = descriptor.offset.value_or(0);
  if (size < 0 || offset < 0) return Corrupt("its descriptor is not valid");
  std::string framed;
  const auto read = [&]() -> Status {
    // To a remote store the file may as well end with the vector, which saves asking for its size.
    constexpr int64_t kMostUnchecked = 16 << 20;
    const int64_t end = offset + size + 8;
    ARROW_ASSIGN_OR_RAISE(const auto file,
                          table.store().Open(path, size <= kMostUnchecked ? end : 0));
    if (end > file->size()) return Corrupt(path + " is too short");
    framed.resize(size + 8);
    return file->ReadAt(offset, {reinterpret_cast<uint8_t*>(framed.data()), framed.size()});
  };
  const Status status = read();
  if (Is(status, ErrorCode::kFileNotFound))
    return Error(ErrorCode::kFileNotFound,
                 "{} is gone; if this is an old version, a vacuum has removed it", path);
  ARROW_RETURN_NOT_OK(status);
  std::string bytes = framed.substr(4, size);
  if (std::cmp_not_equal(BigEndian(framed.substr(0, 4)), size) ||
      BigEndian(framed.substr(4 + size)) != arrow::internal::crc32(0, bytes.data(), size)) {
    return Corrupt("the checksum in " + path + " is wrong");
  }
  return bytes;
}

/// Converts the older format, which the protocol's own example uses: a count of 32-bit bitmaps,
/// then each with its size, keyed by position.
std::string NativeToPortable(std::string_view bytes) {
  const auto take = [&](size_t size) {
    const std::string_view taken = bytes.substr(0, size);
    bytes.remove_prefix(taken.size());
    return taken;
  };
  const uint64_t count = BigEndian(take(4));
  std::string portable(reinterpret_cast<const char*>(&count), sizeof count);
  for (uint32_t key = 0; key < count && !bytes.empty(); ++key) {
    portable.append(reinterpret_cast<const char*>(&key), sizeof key);
    portable += take(BigEndian(take(4)));
  }
  return portable;
}

Result<RowSet> Deserialize(std::string_view bytes) {
  if (bytes.starts_with(kPortableMagic)) return RowSet::Deserialize(bytes.substr(4));
  if (BigEndian(bytes.substr(0, 4)) != kNativeMagic) return Corrupt("its format is unknown");
  return RowSet::Deserialize(NativeToPortable(bytes.substr(4)));
}

}  // namespace

Result<std::optional<std::string>> UriOfVector(const DeletionVector& vector) {
  const std::string_view text = vector.path_or_inline;
  if (vector.storage_type == "i") return std::nullopt;
  if (vector.storage_type == "p") return vector.path_or_inline;
  if (vector.storage_type != "u" || text.size() < kEncodedUuidSize)
    return Corrupt("its descriptor is not valid");
  const std::string_view prefix = text.substr(0, text.size() - kEncodedUuidSize);
  ARROW_ASSIGN_OR_RAISE(const std::string uuid, DecodeZ85(text.substr(prefix.size())));
  return EncodePath(fmt::format("{}{}{}", prefix, prefix.empty() ? "" : "/", FileName(uuid)));
}

Result<RowSet> LoadMaskedRows(const Location& table, const std::optional<DeletionVector>& vector,
                              int64_t file_rows) {
  if (!vector) return RowSet();
  const auto load = [&]() -> Result<RowSet> {
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, ReadBytes(table, *vector));
    ARROW_ASSIGN_OR_RAISE(RowSet masked, Deserialize(bytes));
    if (masked.size() != masked.CountBetween(0, file_rows) || masked.size() != vector->cardinality)
      return Corrupt("its rows do not agree with the log and the data file");
    return masked;
  };
  return Annotate(load(), "its deletion vector");
}

DeletionVectorFile::DeletionVectorFile(const Context& context) : bytes_(1, kFileVersion) {
  std::string uuid;
  std::ignore = absl::HexStringToBytes(absl::StrReplaceAll(context.NewUuid(), {{"-", ""}}), &uuid);
  encoded_uuid_ = EncodeZ85(uuid);
  path_ = FileName(uuid);
}

DataFile DeletionVectorFile::Mask(DataFile file, int64_t file_rows, const RowSet& masked) {
  const std::string vector = std::string(kPortableMagic) + masked.Serialize();
  file.deletion_vector = {"u", encoded_uuid_, std::ssize(bytes_), std::ssize(vector),
                          masked.size()};
  AppendBigEndian(vector.size(), bytes_);
  bytes_ += vector;
  AppendBigEndian(arrow::internal::crc32(0, vector.data(), vector.size()), bytes_);
  // The rows that had the least or greatest value may be among the masked.
  file.SetStatistic("tightBounds", "false");
  file.SetStatistic("numRecords", std::to_string(file_rows));
  return file;
}

}  // namespace ebro
