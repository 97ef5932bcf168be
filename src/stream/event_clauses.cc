#include "stream/event_clauses.h"

#include <arrow/api.h>

#include "base/cells.h"
#include "expr/functions.h"
#include "features/stored_sql.h"

namespace ebro {
namespace {

using Action = MergeClause::Action;
using When = MergeClause::When;

void Append(Args& args, const Args& more) { args.insert(args.end(), more.begin(), more.end()); }

/// A condition that `choose` gives the true rows of.
Result<Bound> Choosing(Args args,
                       std::function<Result<RowList>(std::span<const ArrayPtr>)> choose) {
  const auto kernel = [choose = std::move(choose)](
                          const std::vector<arrow::Datum>& values) -> Result<arrow::Datum> {
    arrow::ArrayVector columns;
    for (const arrow::Datum& it : values) columns.push_back(it.make_array());
    ARROW_ASSIGN_OR_RAISE(const RowList rows, choose(columns));
    return MaskOf(rows, columns[0]->length());
  };
  return MakeCall(arrow::boolean(), std::move(args), kernel, Failure::kPossible);
}

class EventClauses {
 public:
  EventClauses(const Context& context, const EventBinding& binding, IdentityMarks& marks)
      : binding_(binding),
        layout_(binding.layout),
        marks_(marks),
        scope_{.context = context,
               .table = binding.table,
               .source = binding.RowSchema(),
               .source_alias = "s",
               .target_alias = "t",
               .keeps_missing = true},
        merge_{.first_source = FirstSourceColumn(*binding.table)} {}

  Result<BoundMerge> Bind() {
    ARROW_ASSIGN_OR_RAISE(Clause update,
                          Clause::Bind(scope_, {When::kMatched, Action::kUpdate}, marks_));
    for (const int key : layout_.keys) {
      const Bound& value = update.values().at(binding_.in_table[key]);
      merge_.on.keys.push_back(
          {Bound::Column(binding_.in_table[key], value.type), value, /*matches_null=*/true});
      keys_.push_back(value);
    }
    ARROW_RETURN_NOT_OK(layout_.moment_type ? BindHistory(update) : BindLatest(std::move(update)));
    ARROW_ASSIGN_OR_RAISE(
        Clause insert,
        Clause::Bind(scope_, {When::kNotMatched, Action::kInsert, Is(kUpsert)}, marks_));
    merge_.not_matched.push_back(std::move(insert));
    return std::move(merge_);
  }

 private:
  std::string Is(Origin origin) const {
    return fmt::format("s.{} = {}", QuoteName(scope_.source->fields().back()->name()),
                       static_cast<int>(origin));
  }

  /// A row is found by its key, and gives way to a later event.
  Status BindLatest(Clause update) {
    for (const int column : binding_.ordering) {
      sequence_.push_back(update.values().at(column));
      stored_sequence_.push_back(Bound::Column(column, sequence_.back().type));
    }
    Args both = stored_sequence_;
    Append(both, sequence_);
    ARROW_ASSIGN_OR_RAISE(
        const Bound is_later, Choosing(std::move(both), [](std::span<const ArrayPtr> values) {
          const int64_t rows = values[0]->length();
          const auto half = values.begin() + (std::ssize(values) / 2);
          const auto stored = OrderedBytes({values.begin(), half}, rows);
          const auto given = OrderedBytes({half, values.end()}, rows);
          RowList later = AllRows(rows);
          std::erase_if(later,
                        [&](uint32_t row) { return given->GetView(row) <= stored->GetView(row); });
          return later;
        }));
    ARROW_ASSIGN_OR_RAISE(Bound is_delete, scope_.Bind(Is(kDelete), When::kMatched));
    ARROW_ASSIGN_OR_RAISE(Clause check, BindCheck(update));
    merge_.matched.push_back(Clause::Delete());
    merge_.matched.back().condition = AllOf(ArgsOf(std::move(is_delete), is_later));
    update.condition = is_later;
    merge_.matched.push_back(std::move(update));
    merge_.matched.push_back(std::move(check));
    return Status::OK();
  }

  /// A row is found by its key and its start, and only its end can change.
  Status BindHistory(const Clause& update) {
    stored_sequence_ = binding_.PartsOf(binding_.ordering[0]);
    sequence_ = binding_.PartsOf(merge_.first_source + static_cast<int>(layout_.columns.size()));
    for (size_t i = 0; i < sequence_.size(); ++i)
      merge_.on.keys.push_back({stored_sequence_[i], sequence_[i], /*matches_null=*/true});
    ARROW_ASSIGN_OR_RAISE(Clause check, BindCheck(update));
    const MergeClause written{
        When::kMatched, Action::kUpdate, {}, {{{kValidTo, fmt::format("s.{}", kValidTo)}}}};
    ARROW_ASSIGN_OR_RAISE(Clause end, Clause::Bind(scope_, written, marks_));
    end.skips_unchanged = true;
    merge_.matched = {std::move(check), std::move(end)};
    return Status::OK();
  }

  /// A clause that never applies, but fails if an event has a row's sequence and is not that row.
  Result<Clause> BindCheck(const Clause& update) const {
    Args args = keys_;
    Append(args, sequence_);
    Append(args, stored_sequence_);
    args.push_back(
        Bound::Column(merge_.first_source + scope_.source->num_fields() - 1, arrow::int8()));
    const size_t first_pair = args.size();
    for (const int column : binding_.in_table) {
      const Bound& value = update.values().at(column);
      Append(args, {Bound::Column(column, value.type), value});
    }
    const auto check = [&layout = layout_,
                        first_pair](std::span<const ArrayPtr> values) -> Result<RowList> {
      const int64_t rows = values[0]->length();
      std::vector<size_t> same_parts(rows);
      std::vector<size_t> same_columns(rows);
      for (size_t i = layout.keys.size(); i < layout.keys.size() + layout.sequence.size(); ++i) {
        for (const uint32_t row : SameRows(values[i], values[i + layout.sequence.size()]))
          ++same_parts[row];
      }
      for (size_t i = first_pair; i < values.size(); i += 2) {
        for (const uint32_t row : SameRows(values[i], values[i + 1])) ++same_columns[row];
      }
      const auto& origins = As<arrow::Int8Array>(*values[first_pair - 1]);
      for (int64_t row = 0; row < rows; ++row) {
        if (same_parts[row] == layout.sequence.size() && origins.Value(row) != kStoredRow &&
            (origins.Value(row) == kDelete || same_columns[row] < layout.columns.size()))
          return layout.Contradiction({values.begin(), values.end()}, row);
      }
      return RowList();
    };
    Clause never = Clause::Delete();
    ARROW_ASSIGN_OR_RAISE(never.condition, Choosing(std::move(args), check));
    return never;
  }

  const EventBinding& binding_;
  const EventLayout& layout_;
  IdentityMarks& marks_;
  const Scope scope_;
  BoundMerge merge_;
  Args keys_;
  Args sequence_;
  Args stored_sequence_;
};

}  // namespace

Result<BoundMerge> BindEventMerge(const Context& context, const EventBinding& binding,
                                  IdentityMarks& marks) {
  return EventClauses(context, binding, marks).Bind();
}

}  // namespace ebro
