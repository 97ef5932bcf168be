#include "base/variant_encoding.h"

#include <algorithm>
#include <bit>

namespace ebro::variant {
namespace {

void AppendInteger(size_t value, size_t width, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), width);
}

size_t WidthFor(size_t largest) { return std::max<size_t>(1, (std::bit_width(largest) + 7) / 8); }

void AppendContainer(BasicType type, const std::vector<Item>& items, std::string& out) {
  size_t size = 0;
  size_t largest_id = 0;
  for (const Item& item : items) {
    size += item.value.size();
    largest_id = std::max(largest_id, item.id);
  }
  const size_t is_large = items.size() > UINT8_MAX ? 1 : 0;
  const size_t offset_width = WidthFor(size);
  const size_t id_width = type == kObject ? WidthFor(largest_id) : 0;
  out += Header(type, (type == kObject ? (is_large << 4) | ((id_width - 1) << 2) : is_large << 2) |
                          (offset_width - 1));
  AppendInteger(items.size(), is_large != 0 ? 4 : 1, out);
  for (const Item& item : items) AppendInteger(item.id, id_width, out);
  size_t end = 0;
  AppendInteger(end, offset_width, out);
  for (const Item& item : items) AppendInteger(end += item.value.size(), offset_width, out);
  for (const Item& item : items) out += item.value;
}

}  // namespace

Status Invalid(Text why) {
  return Error(ErrorCode::kCorruptTable, "a variant is not valid: {}", why);
}

size_t IntegerAt(Text bytes, size_t index, size_t width) {
  uint32_t value = 0;
  if (index * width < bytes.size())
    bytes.substr(index * width).copy(reinterpret_cast<char*>(&value), width);
  return value;
}

Status Names::Load(Text metadata) {
  if (metadata == metadata_ && !metadata.empty()) return Status::OK();
  *this = {};
  if (metadata.empty() || (metadata[0] & 15) != 1)
    return Invalid("its metadata is not of version 1");
  const size_t width = (static_cast<uint8_t>(metadata[0]) >> 6) + 1;
  const Text numbers = metadata.substr(1);
  const size_t count = IntegerAt(numbers, 0, width);
  if ((count + 2) * width > numbers.size()) return Invalid("its metadata ends early");
  const Text text = numbers.substr((count + 2) * width);
  for (size_t id = 0; id < count; ++id) {
    const size_t begin = IntegerAt(numbers, id + 1, width);
    const size_t end = IntegerAt(numbers, id + 2, width);
    if (begin > end || end > text.size()) return Invalid("its metadata ends early");
    by_id.push_back(text.substr(begin, end - begin));
    ids.emplace(by_id.back(), id);
  }
  metadata_ = metadata;
  return Status::OK();
}

std::string EncodeNames(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += name;
  const size_t width = WidthFor(std::max(text.size(), names.size()));
  std::string out(1, static_cast<char>(((width - 1) << 6) | 1));
  AppendInteger(names.size(), width, out);
  size_t end = 0;
  AppendInteger(end, width, out);
  for (const std::string& name : names) AppendInteger(end += name.size(), width, out);
  return out + text;
}

Result<std::vector<Item>> ItemsOf(Text container, const Names& names) {
  const bool is_object = (container[0] & 3) == kObject;
  const size_t offset_width = ((container[0] >> 2) & 3) + 1;
  const size_t id_width = is_object ? ((container[0] >> 4) & 3) + 1 : 0;
  const size_t count_width = (container[0] & (is_object ? 0x40 : 0x10)) != 0 ? 4 : 1;
  const size_t count = IntegerAt(container.substr(1), 0, count_width);
  const size_t offsets_at = 1 + count_width + (count * id_width);
  const size_t values_at = offsets_at + ((count + 1) * offset_width);
  if (values_at > container.size()) return Invalid("an object or array ends early");
  // Values may be stored in any order, and each ends where the next begins.
  std::vector<size_t> sorted(count + 1);
  for (size_t i = 0; i <= count; ++i)
    sorted[i] = IntegerAt(container.substr(offsets_at), i, offset_width);
  const std::vector<size_t> offsets = sorted;
  std::ranges::sort(sorted);
  if (values_at + sorted.back() > container.size() || sorted.back() != offsets.back() ||
      std::ranges::adjacent_find(sorted) != sorted.end()) {
    return Invalid("the offsets of an object or array are wrong");
  }
  std::vector<Item> items(count);
  for (size_t i = 0; i < count; ++i) {
    items[i] = {IntegerAt(container.substr(1 + count_width), i, id_width),
                container.substr(values_at + offsets[i],
                                 *std::ranges::upper_bound(sorted, offsets[i]) - offsets[i])};
    if (is_object && items[i].id >= names.by_id.size()) return Invalid("its metadata lacks a name");
  }
  return items;
}

void AppendObject(const Members& members, std::string& out) {
  std::vector<Item> items;
  for (const auto& [name, member] : members) items.push_back({member.first, member.second});
  AppendContainer(kObject, items, out);
}

void AppendArray(const std::vector<std::string>& elements, std::string& out) {
  std::vector<Item> items;
  items.reserve(elements.size());
  for (const std::string& element : elements) items.push_back({0, element});
  AppendContainer(kArray, items, out);
}

void AppendBytes(PrimitiveType type, Text bytes, std::string& out) {
  if (type == kString && bytes.size() < 64) {
    out += Header(kShortString, bytes.size());
  } else {
    out += Header(kPrimitive, type);
    AppendInteger(bytes.size(), 4, out);
  }
  out += bytes;
}

void AppendDecimal(const void* unscaled, int precision, int scale, std::string& out) {
  const int size_class = (precision > 9 ? 1 : 0) + (precision > 18 ? 1 : 0);
  out += {Header(kPrimitive, kDecimal4 + size_class), static_cast<char>(scale)};
  out.append(static_cast<const char*>(unscaled), 4 << size_class);
}

}  // namespace ebro::variant
