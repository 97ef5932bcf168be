#include "features/identity_columns.h"

#include <arrow/api.h>

#include "protocol/schema.h"
#include "write/conform.h"

namespace ebro {
namespace {

struct Identity {
  /// The first value of the sequence that lies beyond `mark`.
  __int128 After(std::optional<int64_t> mark) const {
    if (!mark || !IsBeyond(*mark, static_cast<__int128>(start) - (step > 0 ? 1 : -1))) return start;
    return start + ((((static_cast<__int128>(*mark) - start) / step) + 1) * step);
  }

  bool IsBeyond(__int128 value, __int128 other) const {
    return step > 0 ? value > other : value < other;
  }

  Status Overflow() const {
    return Error(ErrorCode::kConstraintViolation, "the identity column '{}' has run out of values",
                 name);
  }

  std::string name;
  int64_t start;
  int64_t step;
  std::optional<int64_t> committed_mark;
  bool allows_explicit;
};

Result<Identity> IdentityOf(const TableDefinition& table, int column) {
  const arrow::Field& field = *table.schema->field(column);
  const auto start = MetadataOf(field, kIdentityStartKey).integer();
  const auto step = MetadataOf(field, "delta.identity.step").integer();
  const auto allows_explicit = MetadataOf(field, "delta.identity.allowExplicitInsert").boolean();
  if (!start || step.value_or(0) == 0 || !allows_explicit) {
    return Error(ErrorCode::kInvalidArgument,
                 "the identity column '{}' needs a whole start, a step other than 0, and "
                 "allowExplicitInsert",
                 field.name());
  }
  if (field.type()->id() != arrow::Type::INT64 || table.IsPartitionColumn(column) ||
      !MetadataOf(field, kGenerationKey).is_null() || !MetadataOf(field, kDefaultKey).is_null()) {
    return Error(ErrorCode::kInvalidArgument,
                 "the identity column '{}' must be a bigint that has no other source and is not a "
                 "partition column",
                 field.name());
  }
  return Identity{field.name(), *start, *step, MetadataOf(field, kIdentityMarkKey).integer(),
                  *allows_explicit};
}

Result<ArrayPtr> Number(const Identity& identity, std::optional<int64_t>& mark, int64_t count) {
  const __int128 first = identity.After(mark);
  const __int128 last = first + (static_cast<__int128>(count - 1) * identity.step);
  if (last != static_cast<int64_t>(last)) return identity.Overflow();
  arrow::Int64Builder values;
  ARROW_RETURN_NOT_OK(values.Reserve(count));
  for (__int128 value = first; values.length() < count; value += identity.step)
    values.UnsafeAppend(static_cast<int64_t>(value));
  mark = static_cast<int64_t>(last);
  return values.Finish();
}

/// Spark leaves the mark behind explicit values, and may later generate them again.
Status Pass(const Identity& identity, std::optional<int64_t>& mark,
            const arrow::Int64Array& given) {
  if (given.null_count() > 0) return NullRefused(identity.name);
  const auto [least, greatest] = std::ranges::minmax(std::span(given.raw_values(), given.length()));
  const int64_t furthest = identity.step > 0 ? greatest : least;
  // The mark stays on the sequence: it is the last member that is not beyond the value.
  const __int128 next = identity.After(furthest);
  if (identity.IsBeyond(next, identity.After(mark)))
    mark = static_cast<int64_t>(next - identity.step);
  return Status::OK();
}

}  // namespace

Status IdentityMarks::AddTo(Pipeline& pipeline) {
  const TableDefinition& table = *pipeline.table();
  for (int column = 0; column < table.schema->num_fields(); ++column) {
    if (MetadataOf(*table.schema->field(column), kIdentityStartKey).is_null()) continue;
    ARROW_ASSIGN_OR_RAISE(const Identity identity, IdentityOf(table, column));
    std::optional<int64_t>& mark = marks_[column] = identity.committed_mark;
    if (!pipeline.DataHas(column)) {
      pipeline.Fill(column, {}, [identity, &mark](const RowsInFlight& rows) {
        return Number(identity, mark, rows.count);
      });
      continue;
    }
    const auto check = [identity, &mark, column](RowsInFlight& rows) {
      if (identity.allows_explicit)
        return Pass(identity, mark, As<arrow::Int64Array>(*rows.columns[column]));
      return Error(ErrorCode::kConstraintViolation,
                   "the identity column '{}' is always generated; leave it out of the data",
                   identity.name);
    };
    pipeline.Check({{column}, check});
  }
  return Status::OK();
}

Status IdentityMarks::SkipParts(const TableDefinition& table, const arrow::Schema& data,
                                int64_t parts) {
  for (int column = 0; column < table.schema->num_fields(); ++column) {
    const arrow::Field& field = *table.schema->field(column);
    if (MetadataOf(field, kIdentityStartKey).is_null() || FindField(data.fields(), field.name()))
      continue;
    ARROW_ASSIGN_OR_RAISE(const Identity identity, IdentityOf(table, column));
    const __int128 mark = identity.After(identity.committed_mark) +
                          (static_cast<__int128>((parts * kRowsOfAPart) - 1) * identity.step);
    if (parts > 0 && mark != static_cast<int64_t>(mark)) return identity.Overflow();
    marks_[column] = parts > 0 ? static_cast<int64_t>(mark) : identity.committed_mark;
  }
  return Status::OK();
}

Status IdentityMarks::Include(const TableDefinition& table, const arrow::Schema& moved) {
  for (int column = 0; column < std::min(moved.num_fields(), table.schema->num_fields());
       ++column) {
    const auto theirs = MetadataOf(*moved.field(column), kIdentityMarkKey).integer();
    if (!theirs) continue;
    ARROW_ASSIGN_OR_RAISE(const Identity identity, IdentityOf(table, column));
    std::optional<int64_t>& mark = marks_[column];
    if (!mark || identity.IsBeyond(*theirs, *mark)) mark = theirs;
  }
  return Status::OK();
}

Result<bool> IdentityMarks::IsExceededBy(const TableDefinition& table,
                                         const arrow::Schema& moved) const {
  IdentityMarks furthest = *this;
  ARROW_RETURN_NOT_OK(furthest.Include(table, moved));
  return !std::ranges::includes(furthest.marks_, marks_);
}

Metadata IdentityMarks::Applied(const TableDefinition& table) const {
  Metadata metadata = table.metadata;
  arrow::FieldVector fields = table.schema->fields();
  for (const auto& [column, mark] : marks_) {
    if (!mark || mark == MetadataOf(*fields[column], kIdentityMarkKey).integer()) continue;
    fields[column] = WithMetadata(fields[column], kIdentityMarkKey, std::to_string(*mark));
    metadata.schema_json = SerializeSchema(arrow::Schema(fields));
  }
  return metadata;
}

}  // namespace ebro
