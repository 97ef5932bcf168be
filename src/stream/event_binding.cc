#include "stream/event_binding.h"

#include <algorithm>

#include <arrow/api.h>

#include "features/stored_sql.h"
#include "ops/merge.h"
#include "ops/write_definition.h"
#include "protocol/schema.h"
#include "scan/file_pruning.h"
#include "write/conform.h"

namespace ebro {
namespace {

/// The events' columns of the sequence.
Result<std::vector<int>> FindSequence(const arrow::Schema& events, const ChangesPlan& plan) {
  if (plan.keys.empty() || plan.sequence_by.empty())
    return BadArgument("change events need keys and a sequence");
  std::set<std::optional<int>> taken;
  for (const std::string& key : plan.keys) taken.insert(FindField(events.fields(), key));
  std::vector<int> columns;
  for (const std::string& name : plan.sequence_by) {
    ARROW_ASSIGN_OR_RAISE(
        const int column,
        Annotate(RequireColumn(events, name, ErrorCode::kInvalidArgument), "sequence_by"));
    if (!taken.insert(column).second)
      return BadArgument("'{}' is twice among the keys and the sequence", name);
    if (const arrow::DataType& type = *events.field(column)->type(); is_nested(type.id()))
      return BadArgument("'{}' is {}, which cannot be a sequence", name, TypeName(type));
    columns.push_back(column);
  }
  return columns;
}

/// `_valid_from` and `_valid_to`, where the table lacks them.
Result<arrow::FieldVector> NewHistoryColumns(const TableDefinition& table,
                                             const arrow::Schema& events,
                                             const std::vector<int>& sequence, bool history) {
  arrow::FieldVector parts;
  for (const int column : sequence)
    parts.push_back(arrow::field(events.field(column)->name(), events.field(column)->type()));
  if (!history && FindField(table.schema->fields(), kValidFrom) &&
      FindField(table.schema->fields(), kValidTo) && !FindField(events.fields(), kValidFrom))
    return BadArgument(
        "the table keeps a history in {} and {}, so the changes need the option history",
        kValidFrom, kValidTo);
  arrow::FieldVector columns;
  for (const char* name : {kValidFrom, kValidTo}) {
    if (history && FindField(events.fields(), name))
      return BadArgument("the events cannot have {}, as the history sets it", name);
    if (history && !FindField(table.schema->fields(), name))
      columns.push_back(
          arrow::field(name, parts.size() == 1 ? parts[0]->type() : arrow::struct_(parts)));
  }
  return columns;
}

/// Rows that have a sequence of their own would give way to older events.
Status CheckStartsHistory(const Context& context, const Snapshot& base, const ChangesPlan& plan) {
  const auto has = [&](std::string_view name) {
    return FindField(base.table()->schema->fields(), name).has_value();
  };
  if (!plan.history || has(kValidFrom) || !std::ranges::all_of(plan.sequence_by, has))
    return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto files, base.Files(context, Detail::kLayout));
  if (CountFiles(files->live) == 0) return Status::OK();
  return BadArgument(
      "the table has rows but no history; add the columns {} and {}, and set the first to each "
      "row's sequence",
      kValidFrom, kValidTo);
}

Status BindSequence(const arrow::Schema& events, const std::vector<int>& sequence, bool history,
                    EventBinding& binding) {
  const arrow::Schema& table = *binding.table->row_schema;
  arrow::FieldVector& fields = binding.layout.sequence;
  binding.in_events.insert(binding.in_events.end(), sequence.begin(), sequence.end());
  if (!history) {
    for (const int column : sequence) {
      ARROW_ASSIGN_OR_RAISE(
          binding.ordering.emplace_back(),
          Annotate(RequireColumn(table, events.field(column)->name(), ErrorCode::kSchemaMismatch),
                   "the table must keep each row's sequence (the schema mode 'merge' adds it)"));
      fields.push_back(table.field(binding.ordering.back()));
    }
    return Status::OK();
  }
  binding.ordering = {FindField(table.fields(), kValidFrom).value_or(0),
                      FindField(table.fields(), kValidTo).value_or(0)};
  const TypePtr& type = binding.layout.moment_type = table.field(binding.ordering[0])->type();
  fields = IsStruct(*type) ? type->fields()
                           : arrow::FieldVector{events.field(sequence[0])->WithType(type)};
  const auto is_flat = [](const FieldPtr& it) { return !is_nested(it->type()->id()); };
  const auto is_named_as = [&](const FieldPtr& part, int column) {
    return FindField(events.fields(), part->name()) == column;
  };
  if (std::ranges::equal(fields, sequence, is_named_as) &&
      IsStruct(*type) == (sequence.size() > 1) && std::ranges::all_of(fields, is_flat) &&
      type->Equals(table.field(binding.ordering[1])->type()))
    return Status::OK();
  return Error(
      ErrorCode::kSchemaMismatch,
      "{} and {} must both have the type of the sequence, in its order, and the first is {}",
      kValidFrom, kValidTo, TypeName(*type));
}

}  // namespace

Result<EventBinding> EventBinding::Make(const Context& context, const Snapshot& base,
                                        const arrow::Schema& events, const ChangesPlan& plan) {
  const DefinitionPtr& before = base.table();
  EventBinding binding{before};
  ARROW_ASSIGN_OR_RAISE(const std::vector<int> sequence, FindSequence(events, plan));
  ARROW_RETURN_NOT_OK(CheckStartsHistory(context, base, plan));
  std::set<int> optional;  // The columns that have a use even if the table lacks them.
  if (plan.delete_when) {
    ARROW_ASSIGN_OR_RAISE(
        Bound condition,
        Annotate(BindFilter(*plan.delete_when, events, context.NowMicros()), "delete_when"));
    optional = TopLevelColumnsOf(binding.is_delete.emplace(std::move(condition)));
  }
  optional.insert(sequence.begin(), sequence.end());

  ARROW_ASSIGN_OR_RAISE(arrow::FieldVector added,
                        NewHistoryColumns(*before, events, sequence, plan.history));
  if (plan.merge_schema)
    added.insert(added.begin(), events.fields().begin(), events.fields().end());
  if (!added.empty())
    ARROW_RETURN_NOT_OK(
        DefineForWrite(context, before, arrow::Schema(added), {.merge_schema = true})
            .Value(&binding.table));
  const TableDefinition& table = *binding.table;

  arrow::FieldVector stored;
  for (int column = 0; column < events.num_fields(); ++column) {
    const std::optional<int> own = FindField(table.schema->fields(), events.field(column)->name());
    const bool is_void = events.field(column)->type()->id() == arrow::Type::NA;
    if (own || !(is_void || optional.contains(column))) stored.push_back(events.field(column));
    if (!own) continue;
    binding.in_events.push_back(column);
    binding.in_table.push_back(*own);
    // A delete may have nulls where a row cannot.
    binding.layout.columns.push_back(WithNullableFields(table.row_schema->field(*own)));
  }
  std::vector<int> keys;
  for (const std::string& name : plan.keys) {
    ARROW_ASSIGN_OR_RAISE(keys.emplace_back(), FindKey(table, events, name));
  }
  ARROW_RETURN_NOT_OK(CheckUpsertable(table, arrow::Schema(stored)));
  ARROW_RETURN_NOT_OK(BindSequence(events, sequence, plan.history, binding));
  binding.identity = KeyIdentity::Of(base, table, std::move(keys), binding.ordering);
  for (const int key : binding.identity.keys) {
    binding.layout.keys.push_back(
        static_cast<int>(std::ranges::find(binding.in_table, key) - binding.in_table.begin()));
  }
  return binding;
}

Result<arrow::ArrayVector> EventBinding::LayOut(const Context& context,
                                                const arrow::RecordBatch& events) const {
  const size_t columns = layout.columns.size();
  for (size_t i = columns; i < in_events.size(); ++i) {
    const ArrayPtr& values = events.columns()[in_events[i]];
    if (values->null_count() == 0) continue;
    const int key = in_events[layout.keys[0]];
    return BadArgument(
        "the sequence '{}' is null in an event with {}, which so has no place in the order",
        events.column_name(in_events[i]),
        DescribeValue(events.column_name(key), *events.column(key),
                      OtherRows(ValidRows(*values), values->length())[0]));
  }
  return context.Map<ArrayPtr>(in_events.size(), SizeOf(events), [&](size_t i) -> Result<ArrayPtr> {
    const FieldPtr& field = i < columns ? layout.columns[i] : layout.sequence[i - columns];
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, Conform(events.columns()[in_events[i]], field->type(),
                                                   field->name(), false));
    return i < columns && table->IsPartitionColumn(in_table[i]) ? AsStoredInPartition(values)
                                                                : values;
  });
}

SchemaPtr EventBinding::RowSchema() const {
  arrow::FieldVector fields = layout.columns;
  for (const char* name : {kValidFrom, kValidTo}) {
    if (layout.moment_type)
      fields.push_back(WithNullableFields(arrow::field(name, layout.moment_type)));
  }
  std::string origin = "origin";
  while (FindField(table->schema->fields(), origin)) origin += '_';
  fields.push_back(arrow::field(origin, arrow::int8()));
  return arrow::schema(std::move(fields));
}

Status EventBinding::CheckWholeRows() const {
  for (int column = 0; column < table->schema->num_fields(); ++column) {
    const arrow::Field& field = *table->schema->field(column);
    const auto has = [&](std::string_view key) { return !MetadataOf(field, key).is_null(); };
    if (std::ranges::contains(in_table, column) || std::ranges::contains(ordering, column) ||
        has(kGenerationKey) || has(kIdentityStartKey) || has(kDefaultKey))
      continue;
    return Error(ErrorCode::kSchemaMismatch,
                 "the events lack '{}', so the result would depend on their order; each must be a "
                 "whole row or a delete",
                 field.name());
  }
  return Status::OK();
}

std::vector<Bound> EventBinding::PartsOf(int column) const {
  std::vector<Bound> parts;
  for (int i = 0; i < std::ssize(layout.sequence); ++i) {
    Bound& part = parts.emplace_back(Bound::Column(column, layout.sequence[i]->type()));
    if (layout.sequence.size() > 1) part.column.push_back(i);
  }
  return parts;
}

}  // namespace ebro
