#include "datafile/page_header.h"

#include <libdeflate.h>

#include <algorithm>
#include <initializer_list>

#include "datafile/varint.h"

namespace ebro {
namespace {

// Thrift's compact protocol.
enum WireType : uint8_t {
  kWireStop,
  kWireTrue,
  kWireFalse,
  kWireByte,
  kWireI16,
  kWireI32,
  kWireI64,
  kWireDouble,
  kWireBinary,
  kWireList,
  kWireSet,
  kWireMap,
  kWireStruct
};

// The members of parquet.thrift's PageHeader.
enum Member : uint8_t {
  kType = 1,
  kUncompressedSize,
  kCompressedSize,
  kCrc,
  kDataV1,
  kIndex,
  kDictionary,
  kDataV2
};

class ThriftReader {
 public:
  explicit ThriftReader(Bytes& bytes) : bytes_(bytes) {}

  bool ok() const { return ok_; }

  /// Calls `visit(id, type)` for each field of a struct. It yields whether it read the value.
  template <typename Visit>
  void Struct(Visit visit) {
    for (int64_t id = 0; ok_;) {
      const uint8_t head = Byte();
      if (head == kWireStop) return;
      id = head >> 4 != 0 ? id + (head >> 4) : Integer();
      if (!visit(id, head & 15)) Skip(head & 15);
    }
  }

  int32_t Integer() { return static_cast<int32_t>(UnZigZag(Varint())); }

  /// A struct's integer and Boolean fields with ids up to 7, by id. Absent ones are -1.
  std::array<int32_t, 8> Integers() {
    std::array<int32_t, 8> fields{};
    fields.fill(-1);
    Struct([&](int64_t id, int type) {
      if (id < 0 || id >= std::ssize(fields) || (type != kWireI32 && type != kWireFalse))
        return false;
      fields[id] = type == kWireI32 ? Integer() : 0;
      return true;
    });
    return fields;
  }

 private:
  uint64_t Varint() {
    const auto value = ConsumeVarint(bytes_);
    ok_ = ok_ && value;
    return value.value_or(0);
  }

  uint8_t Byte() {
    const uint8_t byte = bytes_.empty() ? 0 : bytes_.front();
    Advance(1);
    return byte;
  }

  void Advance(uint64_t size) {
    ok_ = ok_ && size <= bytes_.size();
    if (ok_) bytes_ = bytes_.subspan(size);
  }

  void Skip(int type) {
    constexpr int kMostDepth = 16;
    ok_ = ok_ && ++depth_ <= kMostDepth && type != kWireStop && type != kWireMap &&
          type <= kWireStruct;
    if (type == kWireByte) Advance(1);
    if (type == kWireDouble) Advance(8);
    if (type == kWireI16 || type == kWireI32 || type == kWireI64) Varint();
    if (type == kWireBinary) Advance(Varint());
    if (type == kWireStruct) Struct([](int64_t, int) { return false; });
    if (type == kWireList || type == kWireSet) {
      const uint8_t head = Byte();
      const int element = std::max<int>(head & 15, kWireByte);
      for (uint64_t left = head >> 4 == 15 ? Varint() : head >> 4; ok_ && left > 0; --left)
        Skip(element);
    }
    --depth_;
  }

  Bytes& bytes_;
  bool ok_ = true;
  int depth_ = 0;
};

Encoding ToEncoding(int32_t code) {
  return code >= 0 && code < Encoding::UNDEFINED ? static_cast<Encoding>(code) : Encoding::UNKNOWN;
}

void ReadDetails(int64_t member, const std::array<int32_t, 8>& fields, PageHeader& header) {
  header.values = fields[1];
  header.encoding = ToEncoding(fields[member == kDataV2 ? 4 : 2]);
  if (member == kDataV1) {
    header.definition_encoding = ToEncoding(fields[3]);
    header.repetition_encoding = ToEncoding(fields[4]);
  }
  if (member != kDataV2) return;
  header.nulls = fields[2];
  header.rows = fields[3];
  header.definition_bytes = fields[5];
  header.repetition_bytes = fields[6];
  header.values_compressed = fields[7] != 0;
}

/// Appends fields whose ids follow one another.
void AppendIntegers(std::initializer_list<int32_t> values, ByteBuffer& out) {
  for (const int32_t value : values) {
    out.AppendValue<uint8_t>(0x10 | kWireI32);
    AppendVarint(ZigZag(value), out);
  }
}

}  // namespace

std::optional<PageHeader> ConsumePageHeader(Bytes& bytes) {
  PageHeader header;
  ThriftReader reader(bytes);
  reader.Struct([&](int64_t member, int type) {
    if (type == kWireStruct && (member == kDataV1 || member == kDictionary || member == kDataV2)) {
      ReadDetails(member, reader.Integers(), header);
      return true;
    }
    if (type != kWireI32) return false;
    const int32_t value = reader.Integer();
    if (member == kType && value >= 0 && value < PageType::UNDEFINED)
      header.type = static_cast<PageType>(value);
    if (member == kUncompressedSize) header.uncompressed_size = value;
    if (member == kCompressedSize) header.compressed_size = value;
    if (member == kCrc) header.crc = value;
    return true;
  });
  const int64_t levels = int64_t{header.definition_bytes} + header.repetition_bytes;
  const bool valid =
      reader.ok() &&
      std::min({header.values, header.definition_bytes, header.repetition_bytes}) >= 0 &&
      levels <= std::min(header.compressed_size, header.uncompressed_size);
  return valid ? std::optional(header) : std::nullopt;
}

// Ten times as quick as Arrow's, or zlib's.
uint32_t ChecksumOf(Bytes stored) { return libdeflate_crc32(0, stored.data(), stored.size()); }

void AppendPageHeader(const PageHeader& header, Bytes stored, ByteBuffer& out) {
  AppendIntegers({header.type, header.uncompressed_size, header.compressed_size,
                  static_cast<int32_t>(ChecksumOf(stored))},
                 out);
  const auto begin = [&](Member member) {
    out.AppendValue<uint8_t>(((member - kCrc) << 4) | kWireStruct);
  };
  if (header.type == PageType::DICTIONARY_PAGE) {
    begin(kDictionary);
    AppendIntegers({header.values, header.encoding}, out);
  } else if (header.type == PageType::DATA_PAGE) {
    begin(kDataV1);
    AppendIntegers({header.values, header.encoding, Encoding::RLE, Encoding::RLE}, out);
  } else {
    begin(kDataV2);
    AppendIntegers({header.values, header.nulls, header.rows, header.encoding,
                    header.definition_bytes, header.repetition_bytes},
                   out);
  }
  out.AppendValue(std::array{kWireStop, kWireStop});
}

}  // namespace ebro
