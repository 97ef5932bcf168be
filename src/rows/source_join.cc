#include "rows/source_join.h"

#include <algorithm>

#include <arrow/api.h>
#include <arrow/compute/api.h>
#include <fmt/ranges.h>

#include "base/array_size.h"
#include "expr/functions.h"
#include "features/stored_sql.h"

namespace ebro {
namespace {

/// Up to this many, the keys themselves prune. Sorting more would take longer than it saves.
constexpr int64_t kMostListedKeys = 1 << 18;

Result<ArrayPtr> EvaluateOnSource(const Bound& expr, const arrow::RecordBatch& source,
                                  int first_source) {
  arrow::ArrayVector columns(first_source);
  std::ranges::copy(source.columns(), std::back_inserter(columns));
  return Evaluate(expr, columns, source.num_rows());
}

/// A condition that holds at least where `target` is one of `values`, which have no null.
Result<Bound> Among(const Bound& target, ArrayPtr values, bool lists_values, bool may_repeat) {
  if (values->length() == 0) return AnyOf({});
  if (lists_values && values->length() <= kMostListedKeys) {
    if (may_repeat) ARROW_RETURN_NOT_OK(arrow::compute::Unique(values).Value(&values));
    return BindMembership(target, values);
  }
  if (is_floating(values->type_id())) return AllOf({});  // Arrow's extremes leave NaN out.
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum extremes, arrow::compute::MinMax(values));
  const arrow::ScalarVector& ends = extremes.scalar_as<arrow::StructScalar>().value;
  return BindCall("between", ArgsOf(target, Bound::Literal(ends[0]), Bound::Literal(ends[1])));
}

Result<Bound> BuildKeyPredicate(const JoinCondition& condition, const arrow::ArrayVector& keys,
                                bool lists_values) {
  std::vector<Bound> tests = condition.on_target;
  for (size_t i = 0; i < keys.size(); ++i) {
    const Bound& target = condition.keys[i].target;
    ArrayPtr values = keys[i];
    std::vector<Bound> either;
    if (values->null_count() > 0) {
      ARROW_ASSIGN_OR_RAISE(either.emplace_back(), BindCall("isnull", ArgsOf(target)));
      ARROW_ASSIGN_OR_RAISE(values, TakeRows(values, ValidRows(*values)));
    }
    ARROW_ASSIGN_OR_RAISE(either.emplace_back(),
                          Among(target, values, lists_values, keys.size() > 1));
    tests.push_back(AnyOf(std::move(either)));
  }
  return AllOf(std::move(tests));
}

}  // namespace

SourceJoin::SourceJoin(const JoinCondition& condition, BatchPtr source, int first_source)
    : condition_(&condition),
      source_(std::move(source)),
      first_source_(first_source),
      matched_(source_->num_rows()) {}

Result<arrow::ArrayVector> SourceJoin::KeysOf(const JoinCondition& condition,
                                              const arrow::RecordBatch& source, int first_source) {
  arrow::ArrayVector keys;
  for (const JoinCondition::Key& key : condition.keys) {
    ARROW_ASSIGN_OR_RAISE(keys.emplace_back(), EvaluateOnSource(key.source, source, first_source));
  }
  return keys;
}

Result<SourceJoin> SourceJoin::Make(const JoinCondition& condition, BatchPtr source,
                                    int first_source) {
  SourceJoin join(condition, std::move(source), first_source);
  ARROW_ASSIGN_OR_RAISE(join.keys_, KeysOf(condition, *join.source_, first_source));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr eligible,
                        EvaluateOnSource(AllOf(condition.on_source), *join.source_, first_source));
  RowList rows = TrueRows(*eligible);
  for (size_t i = 0; i < join.keys_.size(); ++i) {
    const arrow::Array& values = *join.keys_[i];
    if (!condition.keys[i].matches_null && values.null_count() > 0)
      std::erase_if(rows, [&](uint32_t row) { return values.IsNull(row); });
  }
  ARROW_ASSIGN_OR_RAISE(KeyIndex index, KeyIndex::Make(join.keys_, rows));
  join.index_ = std::make_shared<const KeyIndex>(std::move(index));
  return join;
}

Result<Bound> SourceJoin::Reach() const {
  if (index_->distinct().empty()) return AnyOf({});
  arrow::ArrayVector keys = keys_;
  for (ArrayPtr& values : keys)
    ARROW_RETURN_NOT_OK(TakeRows(values, index_->distinct()).Value(&values));
  return BuildKeyPredicate(*condition_, keys, /*lists_values=*/true);
}

Result<Bound> SourceJoin::BuildRangePredicate(const JoinCondition& condition,
                                              const arrow::ArrayVector& keys) {
  return BuildKeyPredicate(condition, keys, /*lists_values=*/false);
}

Result<Bound> SourceJoin::Dependence(Bound reach) const {
  // The values of several columns, each on its own, also allow keys that the source lacks.
  if (keys_.size() < 2 || source_->num_rows() > kMostListedKeys) return reach;
  Args targets;
  for (const JoinCondition::Key& key : condition_->keys) targets.push_back(key.target);
  const auto is_key = [index =
                           index_](const std::vector<arrow::Datum>& args) -> Result<arrow::Datum> {
    arrow::ArrayVector keys;
    for (const arrow::Datum& arg : args) keys.push_back(arg.make_array());
    ARROW_ASSIGN_OR_RAISE(const KeyIndex::Hits hits, index->Find(keys, args[0].length()));
    return MaskOf(hits.rows, args[0].length());
  };
  ARROW_ASSIGN_OR_RAISE(Bound exact, MakeCall(arrow::boolean(), std::move(targets), is_key));
  return AllOf(ArgsOf(std::move(reach), std::move(exact)));
}

Result<SourceJoin::Matches> SourceJoin::Match(const Context& context, MorselRows& rows) {
  if (index_->distinct().empty() || rows.size() == 0) return Matches();
  JoinedRows candidates(rows);
  std::optional<RowList> eligible;
  if (!condition_->on_target.empty()) {
    ARROW_ASSIGN_OR_RAISE(eligible, candidates.Where(AllOf(condition_->on_target)));
    ARROW_ASSIGN_OR_RAISE(candidates, candidates.Take(*eligible));
  }
  arrow::ArrayVector keys;
  for (const JoinCondition::Key& key : condition_->keys) {
    ARROW_ASSIGN_OR_RAISE(keys.emplace_back(), candidates.Evaluate(key.target));
  }
  ARROW_ASSIGN_OR_RAISE(KeyIndex::Hits hits, index_->Find(keys, candidates.size()));
  if (!eligible) rows = candidates.target();  // With the columns that it has loaded.

  Matches matches;
  if (condition_->on_pairs.empty()) {
    matches = AcceptHits(std::move(hits));
  } else if (!hits.rows.empty()) {
    ARROW_ASSIGN_OR_RAISE(MorselRows found, candidates.target().Take(hits.rows));
    const std::set<int> read = TopLevelColumnsOf(AllOf(condition_->on_pairs));
    ARROW_RETURN_NOT_OK(found.Load({read.begin(), read.lower_bound(first_source_)}));
    ARROW_ASSIGN_OR_RAISE(matches, TestPairs(context, found.columns(),
                                             {AllRows(found.size()), std::move(hits.sources)}));
    for (uint32_t& row : matches.rows) row = hits.rows[row];
  }
  if (eligible) {
    for (uint32_t& row : matches.rows) row = (*eligible)[row];
  }
  return matches;
}

Result<SourceJoin::Matches> SourceJoin::Match(const Context& context,
                                              const arrow::ArrayVector& keys,
                                              const arrow::ArrayVector& columns,
                                              int64_t row_count) {
  ARROW_ASSIGN_OR_RAISE(KeyIndex::Hits hits, index_->Find(keys, row_count));
  if (condition_->on_pairs.empty() || hits.rows.empty()) return AcceptHits(std::move(hits));
  return TestPairs(context, columns, hits);
}

SourceJoin::Matches SourceJoin::AcceptHits(KeyIndex::Hits hits) {
  Matches matches{std::move(hits.rows), std::move(hits.sources)};
  for (const uint32_t source : matches.sources) {
    matched_[source].store(true, std::memory_order_relaxed);
    if (index_->Next(source) != KeyIndex::kNone) matches.rival = source;
  }
  return matches;
}

/// Pairs each row that has a hit with every source row of its key.
Result<SourceJoin::Matches> SourceJoin::TestPairs(const Context& context,
                                                  const arrow::ArrayVector& target_columns,
                                                  const KeyIndex::Hits& hits) {
  constexpr size_t kMaxPairCount = 1 << 15;
  const Bound test = AllOf(condition_->on_pairs);
  const std::set<int> read = TopLevelColumnsOf(test);
  Matches matches;
  RowList targets;
  RowList sources;
  RowList passed;
  const auto test_pairs = [&](int64_t offset, int64_t pair_count) -> Status {
    arrow::ArrayVector columns(first_source_ + source_->num_columns());
    for (const int column : read) {
      const bool is_target = column < first_source_;
      ARROW_ASSIGN_OR_RAISE(
          columns[column],
          TakeRows(is_target ? target_columns[column] : source_->column(column - first_source_),
                   std::span(is_target ? targets : sources).subspan(offset, pair_count)));
      ARROW_RETURN_NOT_OK(ChargeBatchBytes(GetDecodedBytes(*columns[column])));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr holds, Evaluate(test, columns, pair_count));
    passed = TrueRows(*holds);
    for (uint32_t& pair : passed) pair += offset;
    return Status::OK();
  };
  const auto record_pairs = [&] {
    for (const uint32_t pair : passed) {
      matched_[sources[pair]].store(true, std::memory_order_relaxed);
      if (!matches.rows.empty() && matches.rows.back() == targets[pair]) {
        matches.rival = sources[pair];
        continue;
      }
      matches.rows.push_back(targets[pair]);
      matches.sources.push_back(sources[pair]);
    }
    return context.CheckStop();
  };
  BatchSizer sizer;
  const int64_t max_bytes = context.window_bytes() / 4 / context.executor().threads();
  uint32_t source = hits.sources[0];
  for (size_t hit = 0; hit < hits.rows.size(); targets.clear(), sources.clear()) {
    while (hit < hits.rows.size() && targets.size() < kMaxPairCount) {
      targets.push_back(hits.rows[hit]);
      sources.push_back(std::exchange(source, index_->Next(source)));
      if (source == KeyIndex::kNone && ++hit < hits.rows.size()) source = hits.sources[hit];
    }
    ARROW_RETURN_NOT_OK(sizer.MakeAll(std::ssize(targets), max_bytes, test_pairs, record_pairs));
  }
  return matches;
}

RowList SourceJoin::Unmatched() const {
  std::vector<bool> matched(matched_.begin(), matched_.end());
  for (const uint32_t first :
       condition_->on_pairs.empty() ? std::span(index_->distinct()) : std::span<const uint32_t>()) {
    for (uint32_t row = first; matched[first] && row != KeyIndex::kNone; row = index_->Next(row))
      matched[row] = true;
  }
  RowList rows = AllRows(source_->num_rows());
  std::erase_if(rows, [&](uint32_t row) { return matched[row]; });
  return rows;
}

std::string SourceJoin::Describe(const JoinCondition& condition, const arrow::RecordBatch& source,
                                 int first_source, uint32_t row) {
  std::set<int> columns = TopLevelColumnsOf(AllOf(condition.on_pairs));
  for (const JoinCondition::Key& key : condition.keys) columns.merge(TopLevelColumnsOf(key.source));
  std::vector<std::string> values;
  for (const int column : columns) {
    if (column >= first_source) {
      values.push_back(DescribeValue(source.column_name(column - first_source),
                                     *source.column(column - first_source), row));
    }
  }
  return values.empty() ? "any values" : fmt::to_string(fmt::join(values, ", "));
}

}  // namespace ebro
