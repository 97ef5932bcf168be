#include "datafile/snappy.h"

#include <random>

#include <arrow/util/compression.h>

#include "support.h"

namespace ebro::testing {
namespace {

/// Literals and repeats of every length and distance, overlapping ones included.
std::string RandomText(std::mt19937& random) {
  const size_t size = random() % (size_t{1} << (random() % 18));
  const size_t longest = size_t{2} << (random() % 9);
  std::string text;
  while (text.size() < size) {
    const size_t distance =
        text.empty() || random() % 3 == 0
            ? 0
            : 1 + (random() % std::min(text.size(), size_t{1} << (random() % 17)));
    for (size_t left = 1 + (random() % longest); left > 0; --left) {
      text += distance == 0 ? static_cast<char>(random()) : text[text.size() - distance];
    }
  }
  return text;
}

struct Sample {
  explicit Sample(std::mt19937& random) : text(RandomText(random)) {
    Must(Compress(Codec::SNAPPY, Effort::kNormal,
                  {reinterpret_cast<const uint8_t*>(text.data()), text.size()}, scratch));
    compressed.Append(
        scratch.bytes());  // Into a buffer of just this size, so that ASan sees overruns.
    out.Reset(text.size());
  }

  CompressedBlock block() const { return {compressed.bytes(), {out.data(), out.size()}}; }

  std::string text;
  ByteBuffer scratch;
  ByteBuffer compressed;
  ByteBuffer out;
};

/// Decompresses one to three samples at once, after `damage` has had the first.
void ForEachGroup(const std::function<void(std::mt19937&, Sample&)>& damage) {
  const auto library = Must(arrow::util::Codec::Create(Codec::SNAPPY));
  for (unsigned seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    std::vector<Sample> samples;
    std::vector<CompressedBlock> blocks;
    for (size_t i = 0; i <= seed % kMostBlocksAtOnce; ++i)
      blocks.push_back(samples.emplace_back(random).block());
    Sample& first = samples[0];
    damage(random, first);
    const auto size =
        library->Decompress(std::ssize(blocks[0].compressed), first.compressed.data(),
                            std::ssize(first.text), reinterpret_cast<uint8_t*>(first.text.data()));
    const bool valid = size.ok() && *size == std::ssize(first.text);
    ASSERT_EQ(SnappyDecompress(blocks), valid) << "seed " << seed;
    for (const Sample& sample : samples)
      ASSERT_TRUE(!valid || AsText(sample.out.bytes()) == sample.text) << "seed " << seed;
  }
}

TEST(Snappy, EqualsTheLibrary) {
  ForEachGroup([](std::mt19937&, Sample&) {});
}

TEST(Snappy, JudgesDamagedBlocksAsTheLibraryDoes) {
  ForEachGroup([](std::mt19937& random, Sample& sample) {
    sample.compressed.data()[random() % sample.compressed.size()] = static_cast<uint8_t>(random());
  });
}

}  // namespace
}  // namespace ebro::testing
