// Prints the seconds that some threads need just to decompress the pages that a read must have.
//
// Each line of standard input has a Parquet file, a tab, and the ascending rows that are wanted.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <iostream>
#include <iterator>
#include <set>
#include <sstream>
#include <thread>

#include <CLI/CLI.hpp>
#include <arrow/io/file.h>

#include "datafile/chunk_pages.h"

namespace ebro {
namespace {

struct Wanted {
  std::set<std::string> whole;   // Columns of which every page is needed.
  std::set<std::string> sought;  // Those of which only pages with a wanted row are.
};

struct Frame {
  Codec codec;
  ByteBuffer stored;
  Bytes compressed;
  size_t size;
  Encoding encoding;
};

Frame ReadFrame(const ParquetFile& file, Codec codec, const PageLocation& page) {
  Frame frame{.codec = codec};
  Bytes rest = file.Read(page.offset, page.size, frame.stored).ValueOrDie();
  const auto header = ConsumePageHeader(rest);
  if (!header || header->type == PageType::DATA_PAGE_V2)
    throw std::runtime_error("only pages of version 1 are timed");
  frame.compressed = rest.first(header->compressed_size);
  frame.size = header->uncompressed_size;
  frame.encoding = header->encoding;
  return frame;
}

void CollectFrames(const std::string& path, std::span<const int64_t> rows, const Wanted& wanted,
                   std::vector<Frame>& frames) {
  const FilePtr file =
      ParquetFile::Over(path, arrow::io::ReadableFile::Open(path).ValueOrDie()).ValueOrDie();
  int64_t first_row = 0;
  for (int index = 0; index < file->footer().num_row_groups(); ++index) {
    const auto group = file->footer().RowGroup(index);
    const auto has_wanted_row = [&](const PageLocation& page) {
      const auto next = std::ranges::lower_bound(rows, first_row + page.first_row);
      return next != rows.end() && *next < first_row + page.end_row;
    };
    for (int leaf = 0; leaf < group->num_columns(); ++leaf) {
      const std::string& name = group->schema()->GetColumnRoot(leaf)->name();
      const bool is_whole = wanted.whole.contains(name);
      if (!is_whole && !wanted.sought.contains(name)) continue;
      const auto chunk = group->ColumnChunk(leaf);
      auto [dictionary, pages] = ChunkPages::Find(*file, *chunk, group->num_rows()).ValueOrDie();
      if (!is_whole) std::erase_if(pages, std::not_fn(has_wanted_row));
      bool needs_dictionary = false;
      for (const PageLocation& page : pages) {
        frames.push_back(ReadFrame(*file, chunk->compression(), page));
        needs_dictionary |= UsesDictionary(frames.back().encoding);
      }
      if (dictionary && needs_dictionary)
        frames.push_back(ReadFrame(*file, chunk->compression(), *dictionary));
    }
    first_row += group->num_rows();
  }
}

/// The frames are of one codec. Those that it takes at once are quickest if alike in size.
double SecondsToDecompress(std::span<const Frame> frames, int threads) {
  const size_t step = BlocksAtOnce(frames.front().codec);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    std::array<ByteBuffer, kMostBlocksAtOnce> outputs;
    for (size_t first = next.fetch_add(step); first < frames.size(); first = next.fetch_add(step)) {
      std::vector<CompressedBlock> blocks;
      for (const Frame& it : frames.subspan(first, std::min(step, frames.size() - first)))
        blocks.push_back({it.compressed, {outputs.at(blocks.size()).Reset(it.size), it.size}});
      const Status status = Decompress(frames.front().codec, blocks);
      if (!status.ok()) status.Abort();
    }
  };
  const auto started = std::chrono::steady_clock::now();
  std::vector<std::jthread> helpers(threads - 1);
  for (std::jthread& helper : helpers) helper = std::jthread(work);
  work();
  helpers.clear();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
}

double LeastSeconds(const Wanted& wanted, int threads) {
  std::vector<Frame> frames;
  for (std::string path, line;
       std::getline(std::cin, path, '\t') && std::getline(std::cin, line);) {
    std::istringstream numbers(line);
    const std::vector<int64_t> rows(std::istream_iterator<int64_t>(numbers), {});
    CollectFrames(path, rows, wanted, frames);
  }
  if (frames.empty()) return 0;
  std::ranges::stable_sort(frames, std::greater(), &Frame::size);
  return std::min({SecondsToDecompress(frames, threads), SecondsToDecompress(frames, threads),
                   SecondsToDecompress(frames, threads)});
}

}  // namespace
}  // namespace ebro

int main(int count, char** words) try {
  CLI::App options;
  ebro::Wanted wanted;
  int threads = 1;
  options.add_option("--threads", threads)->check(CLI::PositiveNumber);
  options.add_option("--whole", wanted.whole);
  options.add_option("--sought", wanted.sought);
  CLI11_PARSE(options, count, words);
  std::cout << ebro::LeastSeconds(wanted, threads) << '\n';
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
