#pragma once

#include <cstdint>
#include <optional>

#include <parquet/types.h>

#include "base/byte_buffer.h"

// libparquet reaches page headers only through a stream of all pages in turn, and we need to jump.
namespace ebro {

using Encoding = parquet::Encoding::type;
using PageType = parquet::PageType::type;

struct PageHeader {
  bool is_data() const { return type == PageType::DATA_PAGE || type == PageType::DATA_PAGE_V2; }

  PageType type = PageType::UNDEFINED;
  int32_t uncompressed_size = 0;
  int32_t compressed_size = 0;
  std::optional<uint32_t> crc;
  int32_t values = 0;  // Nulls included.
  Encoding encoding = Encoding::PLAIN;
  Encoding definition_encoding = Encoding::RLE;
  Encoding repetition_encoding = Encoding::RLE;

  // Version 2 only, whose levels are never compressed.
  int32_t nulls = 0;
  int32_t rows = 0;
  int32_t definition_bytes = 0;
  int32_t repetition_bytes = 0;
  bool values_compressed = true;
};

/// Consumes a header from the front of `bytes`; unset if it is cut short or not valid.
std::optional<PageHeader> ConsumePageHeader(Bytes& bytes);

/// `stored` is what follows a page's header.
uint32_t ChecksumOf(Bytes stored);
void AppendPageHeader(const PageHeader& header, Bytes stored, ByteBuffer& out);

}  // namespace ebro
