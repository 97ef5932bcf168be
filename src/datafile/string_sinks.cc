#include "datafile/string_sinks.h"

#include <array>

#include <arrow/array.h>
#include <arrow/type.h>

#include "base/batch_budget.h"
#include "base/pages.h"
#include "base/value_text.h"
#include "datafile/spread.h"
#include "datafile/varint.h"

namespace ebro {
namespace {

Status StringsEndEarly() { return CorruptPage("its strings end early"); }

/// Copies into slack: a fixed size is much quicker than an exact one.
inline uint8_t* CopyPadded(const uint8_t* from, size_t length, uint8_t* to) {
  constexpr size_t kShort = 32;
  std::memcpy(to, from, kShort);
  if (length > kShort) {
    std::memcpy(to + kShort, from + kShort, kShort);
    if (length > 2 * kShort) std::memcpy(to, from, length);
  }
  return to + length;
}

/// Calls `take(bytes)` for each picked byte array, and `pass(bytes)` for those between. Not for a
/// list. False if they end early. It is inlined so that the callers' cursors stay in registers.
template <typename Take, typename Pass>
[[gnu::flatten, gnu::always_inline]] inline bool VisitPicked(Bytes encoded, const Picks& picks,
                                                             Take take, Pass pass) {
  bool intact = true;
  size_t position = 0;
  picks.ForEachRun([&](size_t begin, size_t end) {
    intact = intact &&
             ConsumeByteArrays(encoded, begin - std::exchange(position, end),
                               [&](size_t, Bytes value) { pass(value); }) &&
             ConsumeByteArrays(encoded, end - begin, [&](size_t, Bytes value) { take(value); });
  });
  return intact;
}

class OffsetSink final : public ValueSink {
 public:
  OffsetSink(TypePtr type, Expected expected)
      : type_(std::move(type)),
        // A page's lengths must fit as well. Any more would cost as much as memory that is used.
        room_((expected.string_bytes * 9 / 8) + std::min<int64_t>(expected.slots * 4, 128 << 10)) {
    expected.Reserve(offsets_, sizeof(int32_t));
    offsets_.AppendValue<int32_t>(0);
    bytes_.Reserve(room_);
  }

  Status Append(Encoding encoding, Bytes encoded, const Picks& picks,
                ByteBuffer& /*content*/) override {
    if (encoding != Encoding::PLAIN) return UnsupportedEncoding(encoding);
    auto* offsets = offsets_.Extend<int32_t>(picks.count());
    if (!picks.list.empty()) return AppendListed(encoded, picks, offsets);
    uint8_t* to = bytes_.Reserve(encoded.size());
    if (picks.is_whole_page && encoded.size() > 4 * picks.end)
      MapAhead(to, encoded.size() - (4 * picks.end));
    const uint8_t* const base = bytes_.data();
    const auto take = [&](Bytes value) {
      to = CopyPadded(value.data(), value.size(), to);
      *offsets++ = static_cast<int32_t>(to - base);
    };
    const bool intact = VisitPicked(encoded, picks, take, [](Bytes) {});
    bytes_.EndAt(to);
    return intact ? CheckSize(0) : StringsEndEarly();
  }

  Status Append(const Dictionary& dictionary, std::span<const uint32_t> indices) override {
    const Dictionary::Entry* entries = dictionary.entries.data();
    size_t size = indices.size() * dictionary.longest;
    constexpr size_t kShortEntry = 16;
    if (bytes_.size() + size > room_ || !CheckSize(size).ok()) {
      size = 0;
      for (const uint32_t index : indices) size += entries[index].length;
    }
    ARROW_RETURN_NOT_OK(CheckSize(size));
    auto* offsets = offsets_.Extend<int32_t>(indices.size());
    uint8_t* to = bytes_.Reserve(size);
    MapAhead(to, size);
    const uint8_t* const base = bytes_.data();
    const uint8_t* const plain = dictionary.plain->data();
    const auto copy_all = [&](auto copy) {
#pragma GCC unroll 2
      for (const uint32_t index : indices) {
        const Dictionary::Entry entry = entries[index];
        copy(plain + entry.offset, entry.length, to);
        to += entry.length;
        *offsets++ = static_cast<int32_t>(to - base);
      }
    };
    if (dictionary.longest > kShortEntry) {
      copy_all(
          [](const uint8_t* from, size_t length, uint8_t* out) { CopyPadded(from, length, out); });
    } else {
      copy_all(
          [](const uint8_t* from, size_t, uint8_t* out) { std::memcpy(out, from, kShortEntry); });
    }
    bytes_.EndAt(to);
    return Status::OK();
  }

  ArrayPtr Finish(BufferPtr validity, int64_t nulls) override {
    offsets_.Extend<int32_t>(nulls);
    const auto rows = static_cast<int64_t>(offsets_.size() / sizeof(int32_t)) - 1;
    if (nulls > 0) Spread<true>(offsets_.as<int32_t>() + 1, rows - nulls, validity->data(), rows);
    return arrow::MakeArray(arrow::ArrayData::Make(
        type_, rows, {std::move(validity), offsets_.FinishCompact(), bytes_.FinishCompact()},
        nulls));
  }

 private:
  Status AppendListed(Bytes encoded, const Picks& picks, int32_t* offsets) {
    const uint32_t* wanted = picks.list.data();
    const bool intact = ConsumeByteArrays(encoded, picks.end, [&](size_t position, Bytes value) {
      if (position != *wanted) return;
      ++wanted;
      CopyPadded(value.data(), value.size(), bytes_.Extend(value.size()));
      *offsets++ = static_cast<int32_t>(bytes_.size());
    });
    return intact ? CheckSize(0) : StringsEndEarly();
  }

  Status CheckSize(size_t more) const {
    if (bytes_.size() + more <= INT32_MAX) return CheckBatchBytes(bytes_.size() + more);
    return Status::CapacityError("more than 2 GiB of strings in one batch");
  }

  TypePtr type_;
  size_t room_;
  ByteBuffer offsets_;
  ByteBuffer bytes_;
};

/// Arrow's string view: the length, then twelve bytes inline or else four, a buffer and an offset.
struct View {
  uint64_t head = 0;
  uint64_t tail = 0;
};

constexpr size_t kLongestInline = 12;

/// Has no branch, as lengths on both sides of twelve are common and do not predict.
inline View MakeView(Bytes value, uint64_t buffer, const uint8_t* buffer_start) {
  static constexpr auto kMasks = [] {
    std::array<View, kLongestInline + 2> masks{};
    for (size_t length = 0; length < masks.size(); ++length) {
      for (size_t byte = 4; byte < length + 4 && byte < 16; ++byte) {
        (byte < 8 ? masks[length].head : masks[length].tail) |= uint64_t{0xFF} << (byte % 8 * 8);
      }
    }
    masks.back().tail = 0;
    return masks;
  }();
  const View& mask = kMasks[std::min(value.size(), kLongestInline + 1)];
  const uint64_t place = buffer | (static_cast<uint64_t>(value.data() - buffer_start) << 32);
  const uint64_t is_long = 0 - static_cast<uint64_t>(value.size() > kLongestInline);
  return {(Load<uint64_t>(value.data() - 4) & mask.head) | value.size(),
          (Load<uint64_t>(value.data() + 4) & mask.tail) | (place & is_long)};
}

class ViewSink final : public ValueSink {
 public:
  ViewSink(const TypePtr& type, Expected expected) : is_text_(type->id() == arrow::Type::STRING) {
    expected.Reserve(views_, sizeof(View));
  }

  Status Append(Encoding encoding, Bytes encoded, const Picks& picks,
                ByteBuffer& content) override {
    if (encoding != Encoding::PLAIN) return UnsupportedEncoding(encoding);
    // The first page does not count, as fewer rows would still keep it.
    if (!pages_.empty()) ARROW_RETURN_NOT_OK(CheckBatchBytes(later_page_bytes_ += encoded.size()));
    View* out = views_.Extend<View>(picks.count());
    if (picks.list.empty()) return AppendViews(encoded, picks, content.Finish(), out);
    // Views of the page would keep all of it in memory, so the listed values make one of their own.
    ByteBuffer page;
    const uint32_t* wanted = picks.list.data();
    const bool intact = ConsumeByteArrays(encoded, picks.end, [&](size_t position, Bytes value) {
      if (position != *wanted) return;
      ++wanted;
      CopyPadded(value.data() - 4, value.size() + 4, page.Extend(value.size() + 4));
    });
    const Bytes listed = page.bytes();
    return intact ? AppendViews(listed, {.end = picks.count()}, page.Finish(), out)
                  : StringsEndEarly();
  }

  Status Append(const Dictionary& dictionary, std::span<const uint32_t> indices) override {
    if (entries_.size() == 0) {
      const Bytes plain(dictionary.plain->data(), dictionary.plain->size());
      ARROW_RETURN_NOT_OK(AppendViews(plain, {.end = dictionary.size}, dictionary.plain,
                                      entries_.Reset<View>(dictionary.size)));
    }
    View* out = views_.Extend<View>(indices.size());
    const View* entries = entries_.as<View>();
    for (const uint32_t index : indices) *out++ = entries[index];
    return Status::OK();
  }

  ArrayPtr Finish(BufferPtr validity, int64_t nulls) override {
    views_.Extend<View>(nulls);
    const auto rows = static_cast<int64_t>(views_.size() / sizeof(View));
    if (nulls > 0) Spread(views_.as<View>(), rows - nulls, validity->data(), rows);
    pages_.insert(pages_.begin(), {std::move(validity), views_.Finish()});
    return arrow::MakeArray(arrow::ArrayData::Make(
        is_text_ ? arrow::utf8_view() : arrow::binary_view(), rows, std::move(pages_), nulls));
  }

 private:
  Status AppendViews(Bytes encoded, const Picks& picks, BufferPtr page, View* out) {
    const uint64_t buffer = pages_.size();
    const uint8_t* const start = page->data();
    size_t all_lengths = 0;
    const auto pass = [&](Bytes value) { all_lengths |= value.size(); };
    const auto take = [&](Bytes value) {
      pass(value);
      *out++ = MakeView(value, buffer, start);
    };
    const bool intact = VisitPicked(encoded, picks, take, pass);
    if (!intact) return StringsEndEarly();
    if (all_lengths > 7) pages_.push_back(std::move(page));
    return is_text_ ? CheckText(encoded, picks.end, all_lengths) : Status::OK();
  }

  /// Views go to libraries that trust text to be valid, and misbehave if it is not.
  static Status CheckText(Bytes encoded, size_t count, size_t all_lengths) {
    // Lengths below 128 read as ASCII, so the page is valid as a whole just if each string is.
    bool valid = all_lengths < 128 && IsValidUtf8(AsText(encoded));
    if (!valid) {
      valid = true;
      ConsumeByteArrays(encoded, count,
                        [&](size_t, Bytes value) { valid = valid && IsValidUtf8(AsText(value)); });
    }
    return valid ? Status::OK() : Error(ErrorCode::kCorruptTable, "a string is not valid UTF-8");
  }

  bool is_text_;
  ByteBuffer views_;
  ByteBuffer entries_;
  arrow::BufferVector pages_;
  size_t later_page_bytes_ = 0;
};

}  // namespace

std::unique_ptr<ValueSink> MakeOffsetSink(TypePtr type, Expected expected) {
  return std::make_unique<OffsetSink>(std::move(type), expected);
}

std::unique_ptr<ValueSink> MakeViewSink(const TypePtr& type, Expected expected) {
  return std::make_unique<ViewSink>(type, expected);
}

}  // namespace ebro
