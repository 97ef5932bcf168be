#include "datafile/bloom_filter.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include <arrow/array.h>
#include <parquet/bloom_filter.h>
#include <parquet/xxhasher.h>

#include "datafile/physical.h"
#include "datafile/varint.h"

// libparquet would read all of a filter, often a megabyte, where a value needs one block of it.
namespace ebro {
namespace {

constexpr int64_t kBlockBytes = 32;
constexpr int64_t kMostHeaderBytes = 32;

// Among many more values, some would pass any filter by chance.
constexpr int64_t kMostValues = 128;
// Asking a remote filter takes two round trips, and near blocks come with all between them.
constexpr int64_t kMostRemoteValues = 4;
constexpr int64_t kLeastRemoteBytes = 2 << 20;

/// Some releases of the Go libraries left values out of their filters.
bool HasTrustedWriter(const ParquetFile& file) {
  constexpr std::array<std::string_view, 5> kWriters = {"parquet-mr ", "parquet-cpp-arrow ",
                                                        "parquet-rs ", "delta-rs ", "DuckDB"};
  return std::ranges::any_of(
      kWriters, [&](std::string_view it) { return file.footer().created_by().starts_with(it); });
}

/// Empty if a filter cannot tell for some value.
std::vector<uint64_t> HashesOf(const ArrayPtr& values, const parquet::ColumnDescriptor& column) {
  const ArrayPtr stored = ToPhysical(values, column);
  const arrow::ArrayData& data = *stored->data();
  const parquet::XxHasher hasher;
  std::vector<uint64_t> hashes;
  for (int64_t i = 0; i < data.length; ++i) {
    const auto hash_bytes = [&](std::string_view bytes) {
      const parquet::ByteArray view(bytes);
      hashes.push_back(hasher.Hash(&view));
    };
    // Zeros and NaNs are equal in several spellings.
    const auto hash_float = [&](auto value) {
      if (value != 0 && !std::isnan(value)) hashes.push_back(hasher.Hash(value));
    };
    const parquet::Type::type type = column.physical_type();
    if (type == parquet::Type::INT32) {
      hashes.push_back(hasher.Hash(data.GetValues<int32_t>(1)[i]));
    } else if (type == parquet::Type::INT64) {
      hashes.push_back(hasher.Hash(data.GetValues<int64_t>(1)[i]));
    } else if (type == parquet::Type::FLOAT) {
      hash_float(data.GetValues<float>(1)[i]);
    } else if (type == parquet::Type::DOUBLE) {
      hash_float(data.GetValues<double>(1)[i]);
    } else if (is_binary_like(stored->type_id())) {
      if (type == parquet::Type::BYTE_ARRAY) hash_bytes(As<arrow::BinaryArray>(*stored).GetView(i));
    } else if (stored->type_id() == arrow::Type::DECIMAL128 &&
               type == parquet::Type::FIXED_LEN_BYTE_ARRAY && column.type_length() <= 16) {
      std::array<uint8_t, 16> bytes{};
      WriteBigEndian(Load<__int128>(As<arrow::Decimal128Array>(*stored).GetValue(i)),
                     column.type_length(), bytes.data());
      hash_bytes(AsText(Bytes(bytes).first(column.type_length())));
    }
  }
  if (std::ssize(hashes) < data.length) hashes.clear();
  return hashes;
}

/// Where the filter's bits are; unset unless it is of the one kind that Parquet defines.
Result<std::optional<ByteRange>> ReadHeader(const ParquetFile& file, int64_t offset,
                                            std::optional<int64_t> length) {
  // In Thrift, the size comes first, and then: split blocks, xxHash, no compression.
  constexpr uint8_t kSizeField = 0x15;
  constexpr std::array<uint8_t, 13> kKind = {0x1C, 0x1C, 0, 0, 0x1C, 0x1C, 0, 0, 0x1C, 0x1C};
  ByteBuffer buffer;
  ARROW_ASSIGN_OR_RAISE(Bytes rest, file.Read(offset, kMostHeaderBytes, buffer));
  if (rest.front() != kSizeField) return std::nullopt;
  rest = rest.subspan(1);
  const int64_t size = UnZigZag(ConsumeVarint(rest).value_or(0));
  const int64_t begin = offset + (rest.data() - buffer.data()) + std::ssize(kKind);
  if (size <= 0 || size % kBlockBytes != 0 || size > file.size() - begin ||
      !std::ranges::equal(rest.first(kKind.size()), kKind))
    return std::nullopt;
  // A damaged size would lead to other blocks. Writers that give no length use powers of two.
  if (length ? *length != begin + size - offset : !std::has_single_bit(static_cast<uint64_t>(size)))
    return std::nullopt;
  return ByteRange{begin, begin + size};
}

ByteRange BlockOf(uint64_t hash, ByteRange bits) {
  const auto block = static_cast<int64_t>(
      ((hash >> 32) * static_cast<uint64_t>((bits.end - bits.begin) / kBlockBytes)) >> 32);
  return {bits.begin + (block * kBlockBytes), bits.begin + ((block + 1) * kBlockBytes)};
}

Result<bool> MayHoldAny(const ParquetFile& file, ByteRange bits, std::span<const uint64_t> hashes) {
  ByteBuffer buffer;
  for (const uint64_t hash : hashes) {
    ARROW_RETURN_NOT_OK(file.Read(BlockOf(hash, bits).begin, kBlockBytes, buffer));
    parquet::BlockSplitBloomFilter block;
    block.Init(buffer.data(), kBlockBytes);
    if (block.FindHash(hash)) return true;
  }
  return false;
}

Prefetcher::Hold FetchIfRemote(const ParquetFile& file, ByteRanges ranges) {
  return file.is_remote() ? file.Fetch(std::move(ranges)) : Prefetcher::Hold();
}

}  // namespace

Status RuleOutByBloomFilters(const ParquetFile& file, int leaf, const ArrayPtr& values,
                             std::vector<bool>& row_groups) {
  if (values->length() > (file.is_remote() ? kMostRemoteValues : kMostValues) ||
      !HasTrustedWriter(file))
    return Status::OK();
  std::vector<std::pair<int, std::optional<int64_t>>> groups;  // With their filters' lengths.
  ByteRanges headers;
  int64_t bytes_at_stake = 0;
  for (int group = 0; group < std::ssize(row_groups); ++group) {
    if (!row_groups[group]) continue;
    const auto chunk = file.footer().RowGroup(group)->ColumnChunk(leaf);
    const int64_t offset = chunk->bloom_filter_offset().value_or(0);
    if (offset <= 0 || offset > file.size() - kMostHeaderBytes) continue;
    groups.emplace_back(group, chunk->bloom_filter_length());
    headers.push_back({offset, offset + kMostHeaderBytes});
    bytes_at_stake += std::clamp<int64_t>(chunk->total_compressed_size(), 0, kLeastRemoteBytes);
  }
  if (groups.empty() || (file.is_remote() && bytes_at_stake < kLeastRemoteBytes))
    return Status::OK();
  const std::vector<uint64_t> hashes = HashesOf(values, *file.footer().schema()->Column(leaf));
  if (hashes.empty()) return Status::OK();

  const Prefetcher::Hold held_headers = FetchIfRemote(file, headers);
  std::vector<std::pair<int, ByteRange>> filters;
  ByteRanges blocks;
  for (size_t i = 0; i < groups.size(); ++i) {
    const auto [group, length] = groups[i];
    ARROW_ASSIGN_OR_RAISE(const auto bits, ReadHeader(file, headers[i].begin, length));
    if (!bits) continue;
    filters.emplace_back(group, *bits);
    for (const uint64_t hash : hashes) blocks.push_back(BlockOf(hash, *bits));
  }
  const Prefetcher::Hold held_blocks = FetchIfRemote(file, std::move(blocks));
  for (const auto& [group, bits] : filters) {
    ARROW_ASSIGN_OR_RAISE(row_groups[group], MayHoldAny(file, bits, hashes));
  }
  return Status::OK();
}

}  // namespace ebro
