#include "stream/timeline.h"

#include <algorithm>

#include <arrow/api.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/api_vector.h>
#include <fmt/ranges.h>

#include "base/cells.h"
#include "features/stored_sql.h"

namespace ebro {
namespace {

ArrayPtr ToArray(std::vector<int8_t> values) {
  const int64_t length = std::ssize(values);
  return std::make_shared<arrow::Int8Array>(length, arrow::Buffer::FromVector(std::move(values)));
}

Result<ArrayPtr> TakeOrNull(const ArrayPtr& values,
                            const std::vector<std::optional<uint32_t>>& rows) {
  arrow::UInt32Builder indices;
  for (const auto row : rows) ARROW_RETURN_NOT_OK(indices.AppendOrNull(row));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr built, indices.Finish());
  return arrow::compute::Take(*values, *built);
}

}  // namespace

Status EventLayout::Contradiction(const arrow::ArrayVector& values, int64_t row) const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < keys.size() + sequence.size(); ++i) {
    const FieldPtr& field = i < keys.size() ? columns[keys[i]] : sequence[i - keys.size()];
    parts.push_back(DescribeValue(field->name(), *values[i], row));
  }
  return Error(
      ErrorCode::kConstraintViolation,
      "two different events have {}, in this call or with an earlier one; the sequence must tell "
      "them apart",
      fmt::join(parts, ", "));
}

Timeline::Timeline(const Context& context, const EventLayout& layout, MergeSource& rows,
                   DeletedKeys& deleted)
    : context_(context),
      layout_(layout),
      rows_(rows),
      deleted_(deleted),
      sorter_(context, [this](const arrow::RecordBatch& entries) -> Result<SortKeys> {
        return SortKeys::Of(OrderedBytes(KeysAndSequenceOf(entries), entries.num_rows()));
      }) {
  for (int column = 0; column < std::ssize(layout.columns); ++column) {
    if (!std::ranges::contains(layout.keys, column)) others_.push_back(column);
  }
}

arrow::ArrayVector Timeline::KeysAndSequenceOf(const arrow::RecordBatch& entries) const {
  return {entries.columns().begin(), entries.columns().begin() + origin_column()};
}

Result<arrow::ArrayVector> Timeline::ColumnsAt(const arrow::RecordBatch& entries,
                                               const RowList& rows) const {
  const auto rest = entries.columns().begin() + origin_column() + 1;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr positions,
                        events_.empty() ? ArrayPtr() : TakeRows(*rest, rows));
  const auto take = [&](size_t column) {
    if (const auto key = std::ranges::find(layout_.keys, column); key != layout_.keys.end())
      return TakeRows(entries.columns()[key - layout_.keys.begin()], rows);
    if (positions) return arrow::compute::Take(*events_[column], *positions);
    return TakeRows(rest[std::ranges::find(others_, column) - others_.begin()], rows);
  };
  return context_.Map<ArrayPtr>(layout_.columns.size(),
                                std::ssize(rows) * std::ssize(layout_.columns) * 8, take);
}

Status Timeline::Push(arrow::ArrayVector values, std::vector<int8_t> origins,
                      const arrow::ArrayVector& rest) {
  const int64_t rows = std::ssize(origins);
  for (ArrayPtr& it : values) {
    if (!is_floating(it->type_id())) continue;
    // Adding zero makes -0.0 the 0.0 that it equals.
    ARROW_ASSIGN_OR_RAISE(const ScalarPtr zero, arrow::MakeScalar(it->type(), 0));
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum sum, arrow::compute::Add(it, zero));
    it = sum.make_array();
  }
  values.push_back(ToArray(std::move(origins)));
  values.insert(values.end(), rest.begin(), rest.end());
  return sorter_.Push(*BatchOf(std::move(values), rows));
}

Status Timeline::AddEvents(arrow::ArrayVector events, const RowList& deletes, bool are_all) {
  const int64_t rows = events[0]->length();
  std::vector<int8_t> origins(rows, kUpsert);
  for (const uint32_t row : deletes) origins[row] = kDelete;
  arrow::ArrayVector values;
  for (const int key : layout_.keys) values.push_back(events[key]);
  values.insert(values.end(), events.begin() + std::ssize(layout_.columns), events.end());
  arrow::ArrayVector rest;
  if (are_all) {
    events_ = std::move(events);
    rest.push_back(
        std::make_shared<arrow::UInt32Array>(rows, arrow::Buffer::FromVector(AllRows(rows))));
  } else {
    for (const int column : others_) rest.push_back(events[column]);
  }
  return Push(std::move(values), std::move(origins), rest);
}

Status Timeline::AddStored(const arrow::ArrayVector& values, Origin origin) {
  const int64_t rows = values[0]->length();
  arrow::ArrayVector rest(events_.empty() ? others_.size() : 1);
  for (size_t i = 0; i < rest.size(); ++i) {
    const TypePtr& type = events_.empty() ? layout_.columns[others_[i]]->type() : arrow::uint32();
    ARROW_ASSIGN_OR_RAISE(rest[i], arrow::MakeArrayOfNull(type, rows));
  }
  return Push(values, std::vector(rows, static_cast<int8_t>(origin)), rest);
}

/// `next` is an entry of the key's next moment, if it has one.
Status Timeline::EndMoment(const arrow::RecordBatch& entries, uint32_t row,
                           std::optional<uint32_t> next, Picks& picks) {
  const int origins = std::exchange(origins_, 0);
  const auto has = [origins](int any) { return (origins & any) != 0; };
  if ((has(kUpsert) && has(kDelete | kStoredDelete)) || (has(kDelete) && has(kStoredRow)))
    return layout_.Contradiction(KeysAndSequenceOf(entries), row);
  if (has(kDelete) && !has(kStoredDelete)) picks.new_deletes.push_back(row);
  if (layout_.moment_type ? !has(kUpsert | kStoredRow) : next || !has(kUpsert | kDelete))
    return Status::OK();
  picks.rows.push_back(row);
  picks.origins.push_back(
      static_cast<int8_t>(has(kUpsert) ? kUpsert : origins & (kDelete | kStoredRow)));
  if (layout_.moment_type) picks.ends.push_back(next);
  return Status::OK();
}

Status Timeline::Walk(const BatchPtr& sorted) {
  ARROW_ASSIGN_OR_RAISE(const BatchPtr entries,
                        moment_ ? arrow::ConcatenateRecordBatches({moment_, sorted}) : sorted);
  const auto& moments = As<KeyArray>(*entries->columns().back());
  const auto& origins = As<arrow::Int8Array>(*entries->columns()[origin_column()]);
  const auto first = entries->columns().begin();
  const auto keys = OrderedBytes({first, first + std::ssize(layout_.keys)}, entries->num_rows());
  Picks picks;
  uint32_t best = 0;
  for (uint32_t row = moment_ ? 1 : 0; row < entries->num_rows(); ++row) {
    if (moments.GetView(row) != moments.GetView(best)) {
      const bool has_same_key = keys->GetView(row) == keys->GetView(best);
      ARROW_RETURN_NOT_OK(
          EndMoment(*entries, best, has_same_key ? std::optional(row) : std::nullopt, picks));
      best = row;
    }
    const auto origin = static_cast<uint8_t>(origins.Value(row));
    if (origin == kUpsert && (origins_ & kUpsert) != 0) {
      picks.repeats[0].push_back(best);
      picks.repeats[1].push_back(row);
    } else if (origin == kUpsert) {
      best = row;
    }
    origins_ |= origin;
  }
  moment_ = entries->Slice(best, 1);
  return Emit(*entries, std::move(picks));
}

Status Timeline::CheckRepeats(const arrow::RecordBatch& entries, const Picks& picks) const {
  const RowList& rows = picks.repeats[0];
  if (rows.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector first, ColumnsAt(entries, rows));
  ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector second, ColumnsAt(entries, picks.repeats[1]));
  for (const int column : others_) {
    const RowList differing = OtherRows(SameRows(first[column], second[column]), std::ssize(rows));
    if (!differing.empty())
      return layout_.Contradiction(KeysAndSequenceOf(entries), rows[differing[0]]);
  }
  return Status::OK();
}

Status Timeline::Emit(const arrow::RecordBatch& entries, Picks picks) {
  ARROW_RETURN_NOT_OK(context_.CheckStop());
  ARROW_RETURN_NOT_OK(CheckRepeats(entries, picks));
  arrow::ArrayVector deletes = KeysAndSequenceOf(entries);
  for (ArrayPtr& values : deletes)
    ARROW_RETURN_NOT_OK(TakeRows(values, picks.new_deletes).Value(&values));
  ARROW_RETURN_NOT_OK(deleted_.Add(std::move(deletes)));
  if (picks.rows.empty()) return Status::OK();

  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector columns, ColumnsAt(entries, picks.rows));
  if (const TypePtr& type = layout_.moment_type) {
    const auto first = entries.columns().begin();
    const arrow::ArrayVector sequence(first + std::ssize(layout_.keys), first + origin_column());
    const ArrayPtr moments = sequence.size() == 1 ? sequence[0]
                                                  : std::make_shared<arrow::StructArray>(
                                                        type, entries.num_rows(), sequence);
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), TakeRows(moments, picks.rows));
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), TakeOrNull(moments, picks.ends));
  }
  columns.push_back(ToArray(std::move(picks.origins)));
  return rows_.Add(*BatchOf(std::move(columns), std::ssize(picks.rows)));
}

Status Timeline::Finish() {
  ARROW_RETURN_NOT_OK(sorter_.Finish([this](const BatchPtr& sorted) { return Walk(sorted); }));
  if (!moment_) return Status::OK();
  Picks picks;
  ARROW_RETURN_NOT_OK(EndMoment(*moment_, 0, std::nullopt, picks));
  return Emit(*moment_, std::move(picks));
}

}  // namespace ebro
