#include "datafile/shredder.h"

#include <arrow/array.h>
#include <arrow/type.h>

namespace ebro {
namespace {

using Emit = std::function<Status(const LeafRows&)>;

/// The entries of the levels, on their way down to a leaf.
struct Entries {
  /// The definition level of one that has met no null and no empty list so far.
  static constexpr uint32_t kAlive = UINT32_MAX;

  RowList definition;
  RowList repetition;
  /// Of those alive, in the array at the current depth. If unset, they are all of it.
  std::optional<RowList> positions;
};

struct Depth {
  uint32_t definition = 0;
  uint32_t repetition = 0;
};

/// Calls `visit(entry, position)` for each that is alive, and `pass(entry)` for the others.
template <typename Visit, typename Pass>
void ForEachEntry(const Entries& entries, Visit visit, Pass pass) {
  const uint32_t* definition = entries.definition.data();
  const uint32_t* positions = entries.positions ? entries.positions->data() : nullptr;
  for (size_t entry = 0, alive = 0, size = entries.definition.size(); entry < size; ++entry) {
    if (definition[entry] != Entries::kAlive) {
      pass(entry);
    } else {
      visit(entry, positions != nullptr ? positions[alive] : alive);
      ++alive;
    }
  }
}

Entries EndAtNulls(const arrow::Array& values, const Entries& entries, Depth depth) {
  Entries ended{entries.definition, entries.repetition};
  RowList& kept = ended.positions.emplace(entries.definition.size());
  uint32_t* out = kept.data();
  const auto visit = [&, validity = values.null_bitmap_data(), offset = values.offset()](
                         size_t entry, size_t position) {
    const bool is_valid = arrow::bit_util::GetBit(validity, offset + position);
    ended.definition[entry] = is_valid ? Entries::kAlive : depth.definition;
    *out = position;
    out += is_valid ? 1 : 0;
  };
  ForEachEntry(entries, visit, [](size_t) {});
  kept.resize(out - kept.data());
  return ended;
}

/// The positions are in `ElementsOf` the lists.
Entries ExpandLists(const arrow::ListArray& lists, const Entries& entries, Depth depth) {
  const int32_t* offsets = lists.raw_value_offsets();
  const size_t all = lists.length() > 0 ? offsets[lists.length()] - offsets[0] : 0;
  const size_t most = entries.definition.size() + all;
  Entries inner{RowList(most, Entries::kAlive), RowList(most, depth.repetition + 1)};
  size_t at = 0;
  size_t alive = 0;
  const auto start = [&](size_t entry, uint32_t definition, size_t length) {
    inner.definition[at] = definition;
    inner.repetition[at] = entries.repetition[entry];
    at += std::max<size_t>(length, 1);
    alive += length;
  };
  const auto visit = [&](size_t entry, size_t position) {
    const size_t length = offsets[position + 1] - offsets[position];
    start(entry, length == 0 ? depth.definition : Entries::kAlive, length);
  };
  ForEachEntry(entries, visit, [&](size_t entry) { start(entry, entries.definition[entry], 0); });
  inner.definition.resize(at);
  inner.repetition.resize(at);
  if (alive == all || !entries.positions) return inner;
  RowList& positions = inner.positions.emplace();
  for (const uint32_t position : *entries.positions) {
    for (int32_t i = offsets[position]; i < offsets[position + 1]; ++i)
      positions.push_back(i - offsets[0]);
  }
  return inner;
}

Status ShredValid(const arrow::DataType& type, const ArrayPtr& values, const Entries& entries,
                  Depth depth, const Emit& emit);

Status ShredField(const arrow::Field& field, const ArrayPtr& values, const Entries& entries,
                  Depth depth, const Emit& emit) {
  if (!field.nullable()) return ShredValid(*field.type(), values, entries, depth, emit);
  const Depth inner{depth.definition + 1, depth.repetition};
  if (values->null_count() == 0) return ShredValid(*field.type(), values, entries, inner, emit);
  return ShredValid(*field.type(), values, EndAtNulls(*values, entries, depth), inner, emit);
}

Status ShredValid(const arrow::DataType& type, const ArrayPtr& values, const Entries& entries,
                  Depth depth, const Emit& emit) {
  if (type.id() == arrow::Type::STRUCT) {
    for (const FieldPtr& field : type.fields()) {
      const ArrayPtr child = As<arrow::StructArray>(*values).GetFieldByName(field->name());
      ARROW_RETURN_NOT_OK(ShredField(*field, child, entries, depth, emit));
    }
    return Status::OK();
  }
  if (type.num_fields() > 0) {
    const auto& lists = As<arrow::ListArray>(*values);
    return ShredField(*type.field(0), ElementsOf(lists), ExpandLists(lists, entries, depth),
                      {depth.definition + 1, depth.repetition + 1}, emit);
  }
  RowList definition = entries.definition;
  uint32_t* levels = definition.data();
#pragma omp simd
  for (size_t i = 0; i < definition.size(); ++i) levels[i] = std::min(levels[i], depth.definition);
  ARROW_ASSIGN_OR_RAISE(ArrayPtr present,
                        entries.positions ? TakeRows(values, *entries.positions) : values);
  return emit({std::move(present), nullptr, definition, entries.repetition});
}

}  // namespace

Status Shred(const arrow::Field& field, const ArrayPtr& values, const Emit& emit) {
  if (arrow::is_nested(field.type()->id())) {
    const Entries rows{RowList(values->length(), Entries::kAlive), RowList(values->length())};
    return ShredField(field, values, rows, {}, emit);
  }
  LeafRows leaf{.values = values, .flat = values};
  if (values->null_count() > 0) {
    ARROW_ASSIGN_OR_RAISE(leaf.values, TakeRows(values, ValidRows(*values)));
  }
  return emit(leaf);
}

}  // namespace ebro
