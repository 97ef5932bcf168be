#include "insight/diff.h"

#include <algorithm>

#include <arrow/api.h>
#include <arrow/builder.h>

#include "base/json_writer.h"
#include "base/progress.h"
#include "features/type_widening.h"
#include "insight/row_pairing.h"
#include "log/commit_range.h"
#include "ops/schema_evolution.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"
#include "scan/change_feed.h"
#include "scan/changed_rows.h"
#include "scan/scanner.h"
#include "upkeep/file_swap.h"
#include "write/conform.h"
#include "write/row_sink.h"

namespace ebro {
namespace {

/// The net effect of the commits that changed rows, which leaves compactions out. Unset if the log
/// does not tell enough to read the files that they removed.
Result<std::optional<FileSwap>> SwapByCommits(const Context& context, const Snapshot& from,
                                              const Snapshot& to) {
  std::map<std::pair<std::string, std::string>, std::pair<int, DataFile>> net;
  bool is_enough = true;
  const bool has_ids = IsActive(*to.table(), "rowTracking");
  const Status status =
      VisitAllCommits(context, to, from.version() + 1, to.version(), [&](LoggedCommit& commit) {
        is_enough = is_enough && !commit.actions.metadata;
        for (const int sign : {-1, 1}) {
          for (DataFile& file : sign < 0 ? commit.removes : commit.adds) {
            is_enough = is_enough && file.size > 0 && (!has_ids || file.base_row_id) &&
                        file.partition_values.size() >= to.table()->partition_columns.size();
            auto& [count, last] = net[{to.location().NameOf(file.path), file.VectorId()}];
            count += sign;
            last = std::move(file);
          }
        }
        return Status::OK();
      });
  if (Is(status, ErrorCode::kVersionNotFound)) return std::nullopt;
  ARROW_RETURN_NOT_OK(status);
  FileSwap swap;
  std::set<std::pair<std::string, int>> seen;
  for (auto& [key, entry] : net) {
    if (entry.first == 0) continue;
    is_enough =
        is_enough && std::abs(entry.first) == 1 && seen.emplace(key.first, entry.first).second;
    (entry.first < 0 ? swap.leaving : swap.coming).push_back(std::move(entry.second));
  }
  return is_enough ? std::optional(std::move(swap)) : std::nullopt;
}

Result<FileSwap> SmallestSwap(const Context& context, const Snapshot& from, const Snapshot& to) {
  if (from.version() > to.version()) {
    ARROW_ASSIGN_OR_RAISE(FileSwap forward, SmallestSwap(context, to, from));
    return FileSwap{std::move(forward.coming), std::move(forward.leaving)};
  }
  ARROW_ASSIGN_OR_RAISE(FileSwap direct, FileSwap::Between(context, from, to));
  if (direct.leaving.empty()) return direct;
  const auto bytes = [](const FileSwap& it) { return SumSizes(it.leaving) + SumSizes(it.coming); };
  ARROW_ASSIGN_OR_RAISE(std::optional<FileSwap> logged, SwapByCommits(context, from, to));
  if (!logged || bytes(*logged) >= bytes(direct)) return direct;
  // What came and went between the two versions may have been vacuumed since.
  const bool is_there = CheckPresent(context, to.location(), logged->leaving).ok() &&
                        CheckPresent(context, to.location(), logged->coming).ok();
  return is_there ? std::move(*logged) : std::move(direct);
}

/// Whether files of the one are read rightly as files of the other, renamed columns included.
bool SharesFiles(const TableDefinition& from, const TableDefinition& to) {
  const FieldIndex in_to = to.ByPhysicalName(to.schema->fields());
  return (from.mapping != ColumnMapping::kNone || to.mapping != ColumnMapping::kNone) &&
         from.PhysicalPartitioning() == to.PhysicalPartitioning() &&
         std::ranges::any_of(from.schema->fields(), [&](const FieldPtr& field) {
           return in_to.FindExactly(from.PhysicalName(*field)).has_value();
         });
}

/// For each column of `other`, the one of `table` that it is.
std::vector<std::optional<int>> Counterparts(const TableDefinition& table,
                                             const TableDefinition& other) {
  const FieldIndex physical = table.ByPhysicalName(table.schema->fields());
  const FieldIndex logical(table.schema->fields());
  std::vector<std::optional<int>> columns;
  for (const FieldPtr& field : other.schema->fields()) {
    const auto same = physical.FindExactly(other.PhysicalName(*field));
    columns.push_back(same ? same : logical.Find(field->name()));
  }
  return columns;
}

/// Whether the values of one field have their place in another.
bool Fits(const TableDefinition& table, const FieldPtr& from, const FieldPtr& to) {
  const arrow::DataType& type = *from->type();
  if (type.Equals(to->type()) || type.id() == arrow::Type::NA) return true;
  if (!is_nested(type.id())) return CanWiden(table, type, *to->type());
  return CheckAssignable(arrow::Schema({from->WithName(to->name())}), {to}, Statement::kWrite).ok();
}

/// The columns of `after`. One that had another type gets the wider of the two, or else is text.
arrow::FieldVector ColumnsOfDiff(const TableDefinition& before, const TableDefinition& after,
                                 bool& has_own_types) {
  const auto counterparts = Counterparts(before, after);
  const bool shares_files = SharesFiles(before, after);
  arrow::FieldVector fields = after.row_schema->fields();
  for (int i = 0; i < std::ssize(fields); ++i) {
    FieldPtr& field = fields[i] = WithNullableFields(fields[i]);
    const auto column = counterparts[i];
    if (!column) continue;
    const FieldPtr old = WithNullableFields(before.row_schema->field(*column));
    const bool is_renamed_within =
        shares_files && is_nested(old->type()->id()) && old->type()->id() == field->type()->id();
    if (is_renamed_within || Fits(after, old, field)) continue;
    field = field->WithType(Fits(after, field, old) ? old->type() : arrow::utf8());
    has_own_types = false;
  }
  return fields;
}

Result<ArrayPtr> ConvertFor(const ArrayPtr& values, const arrow::Field& field) {
  if (field.type()->id() != arrow::Type::STRING || values->type_id() == arrow::Type::STRING)
    return Conform(values, field.type(), field.name(), false);
  arrow::StringBuilder texts;
  for (int64_t row = 0; row < values->length(); ++row)
    ARROW_RETURN_NOT_OK(values->IsValid(row) ? texts.Append(PlainText(*values, row))
                                             : texts.AppendNull());
  return texts.Finish();
}

/// Feeds the rows of one version to the pairing, in the columns of `wanted`. A column that the
/// version lacks is null.
Status Feed(const Context& context, ScanPlan plan, const TableDefinition& after,
            const arrow::Schema& wanted, bool with_ids, bool is_new, RowPairing& pairing) {
  ARROW_RETURN_NOT_OK(plan.Select(std::nullopt));
  std::vector<std::optional<int>> sources = Counterparts(*plan.table, after);
  if (with_ids) {
    plan.columns.push_back(plan.table->row_schema->num_fields());
    ARROW_ASSIGN_OR_RAISE(plan.table, WithRowIds(plan.table));
  }
  const auto take = [&](const arrow::RecordBatch& batch) -> Status {
    arrow::ArrayVector columns;
    for (const FieldPtr& field : wanted.fields()) {
      const std::optional<int> source = sources[columns.size()];
      ARROW_ASSIGN_OR_RAISE(ArrayPtr values,
                            source ? ConvertFor(batch.column(*source), *field)
                                   : arrow::MakeArrayOfNull(field->type(), batch.num_rows()));
      columns.push_back(std::move(values));
    }
    if (with_ids) columns.push_back(batch.columns().back());
    return pairing.Add(is_new, std::move(columns), batch.num_rows());
  };
  return ForEachBatch(context, *MakeScanner(context, std::move(plan)), take);
}

std::map<std::string, Diff::PropertyChange> CompareProperties(const Properties& before,
                                                              const Properties& after) {
  std::map<std::string, Diff::PropertyChange> changes;
  for (const auto& [key, value] : before) changes[key].before = value;
  for (const auto& [key, value] : after) changes[key].after = value;
  std::erase_if(changes, [](const auto& it) { return it.second.before == it.second.after; });
  return changes;
}

}  // namespace

Result<Diff> CompareVersions(const Context& context, const Snapshot& from, const Snapshot& to,
                             const std::vector<std::string>& keys) {
  const TableDefinition& before = *from.table();
  const TableDefinition& after = *to.table();
  Diff diff{from.version(), to.version(), DescribeSchemaChanges(&before, after),
            CompareProperties(before.properties(), after.properties())};
  if (FindField(after.schema->fields(), kChangeType))
    return Error(ErrorCode::kInvalidArgument, "a diff needs the name '{}' for itself", kChangeType);
  bool has_own_types = true;
  const arrow::FieldVector fields = ColumnsOfDiff(before, after, has_own_types);
  const arrow::Schema schema(fields);

  std::vector<ColumnPath> key_columns;
  for (const std::string& key : keys) {
    ARROW_ASSIGN_OR_RAISE(key_columns.emplace_back(), ResolvePath(key, schema));
  }
  const bool with_ids = keys.empty() && IsActive(before, "rowTracking") &&
                        IsActive(after, "rowTracking") &&
                        TextProperty(before.properties(), property::kRowIdColumn) ==
                            TextProperty(after.properties(), property::kRowIdColumn);
  if (with_ids) key_columns = {{schema.num_fields()}};

  ARROW_ASSIGN_OR_RAISE(const FileSwap swap, SmallestSwap(context, from, to));
  ARROW_ASSIGN_OR_RAISE(ChangedRows changed,
                        ChangedRows::Of(to.location(), to.table(), swap.coming, swap.leaving));
  if (!has_own_types || !SharesFiles(before, after)) changed.deleted.table = from.table();
  std::set<std::string> read;
  for (const ScanPlan* plan : {&changed.deleted, &changed.inserted}) {
    for (const DataFile& file : ListFiles(plan->files)) read.insert(file.path);
  }
  diff.files_read = std::ssize(read);

  int64_t rows = 0;
  for (const auto* files : {&swap.leaving, &swap.coming}) {
    for (const DataFile& file : *files) rows += file.CountRecords().value_or(0);
  }
  Meter meter(context, "Comparing", 2 * rows);
  const bool has_both =
      CountFiles(changed.deleted.files) > 0 && CountFiles(changed.inserted.files) > 0;
  RowPairing pairing(context, fields, std::move(key_columns), has_both, meter);
  ARROW_RETURN_NOT_OK(
      Feed(context, std::move(changed.deleted), after, schema, with_ids, false, pairing));
  ARROW_RETURN_NOT_OK(
      Feed(context, std::move(changed.inserted), after, schema, with_ids, true, pairing));
  ARROW_RETURN_NOT_OK(pairing.Finish(diff));
  return diff;
}

}  // namespace ebro
