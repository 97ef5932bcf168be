#include "expr/long_or.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>

#include "expr/functions.h"
#include "expr/prune.h"

namespace ebro {
namespace {

using Op = Bound::Op;

constexpr size_t kWorthSorting = 64;

/// Outside of it, an alternative is false. Both ends are within.
struct Range {
  ScalarPtr low;
  ScalarPtr high;
};

using Ranges = std::map<ColumnPath, Range>;

void Narrow(const Bound& test, Ranges& ranges) {
  if (test.op == Op::kAnd) {
    for (const Bound& conjunct : test.args) Narrow(conjunct, ranges);
  } else if (test.op == Op::kHasPrefix && test.args[0].op == Op::kColumn) {
    // No character has this byte.
    const std::string above = test.value.scalar()->ToString() + "\xFF";
    ranges[test.args[0].column] = {test.value.scalar(), arrow::MakeScalar(above)};
  } else if (test.op == Op::kEqual || test.op == Op::kLess || test.op == Op::kLessOrEqual) {
    const bool literal_first = test.args[0].is_literal();
    const Bound& literal = test.args[literal_first ? 0 : 1];
    const Bound& column = test.args[literal_first ? 1 : 0];
    if (!literal.is_literal() || column.op != Op::kColumn) return;
    const ScalarPtr& value = literal.value.scalar();
    if (!value->is_valid || !value->Equals(*value)) return;  // Null and NaN bound nothing.
    if (test.op == Op::kEqual || literal_first) ranges[column.column].low = value;
    if (test.op == Op::kEqual || !literal_first) ranges[column.column].high = value;
  }
}

Ranges RangesOf(const Bound& alternative) {
  Ranges ranges;
  Narrow(alternative, ranges);
  std::erase_if(ranges, [](const auto& it) { return !it.second.low || !it.second.high; });
  return ranges;
}

/// One end of a column's range in each alternative that has one.
Result<ArrayPtr> EndsOf(std::span<const Ranges> all, const ColumnPath& column,
                        ScalarPtr Range::* end) {
  std::unique_ptr<arrow::ArrayBuilder> builder;
  for (const Ranges& ranges : all) {
    if (!ranges.contains(column)) continue;
    const arrow::Scalar& value = *(ranges.at(column).*end);
    if (!builder) ARROW_RETURN_NOT_OK(arrow::MakeBuilder(value.type).Value(&builder));
    ARROW_RETURN_NOT_OK(builder->AppendScalar(value));
  }
  return builder->Finish();
}

/// NaN and then null come last.
Result<RowList> OrderOf(const arrow::Array& values) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr order, arrow::compute::SortIndices(values));
  const uint64_t* rows = As<arrow::UInt64Array>(*order).raw_values();
  return RowList(rows, rows + order->length());
}

/// Makes an expression read `columns` by their positions, and adds those that it lacks.
void Renumber(Bound& expr, std::vector<Bound>& columns) {
  for (Bound& arg : expr.args) Renumber(arg, columns);
  if (expr.op != Op::kColumn) return;
  const auto position = std::ranges::find(columns, expr.column, &Bound::column) - columns.begin();
  if (position == std::ssize(columns)) columns.push_back(expr);
  expr.column = {static_cast<int>(position)};
}

/// Alternatives with their ranges of the first column.
struct Alternatives {
  Result<arrow::Datum> Run(const std::vector<arrow::Datum>& given) const {
    ARROW_ASSIGN_OR_RAISE(const RowList order, OrderOf(*given[0].make_array()));
    arrow::ArrayVector sorted;
    for (const arrow::Datum& values : given)
      ARROW_RETURN_NOT_OK(TakeRows(values.make_array(), order).Value(&sorted.emplace_back()));
    const arrow::Array& keys = *sorted[0];
    const auto keyed = std::views::iota(int64_t{0}, keys.length() - keys.null_count());

    std::vector<uint8_t> is_true(order.size());
    std::vector<uint8_t> is_known(order.size(), 1);
    const auto test = [&](const Bound& alternative, int64_t begin, int64_t end) -> Status {
      if (begin >= end) return Status::OK();
      arrow::ArrayVector part;
      for (const ArrayPtr& values : sorted) part.push_back(values->Slice(begin, end - begin));
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr mask, Evaluate(alternative, part, end - begin));
      for (const uint32_t row : TrueRows(*mask)) is_true[order[begin + row]] = 1;
      for (int64_t row = 0; mask->null_count() > 0 && row < mask->length(); ++row)
        is_known[order[begin + row]] &= mask->IsValid(row) ? 1 : 0;
      return Status::OK();
    };
    for (int64_t i = 0; i < std::ssize(tests); ++i) {
      const int64_t begin = *std::ranges::partition_point(
          keyed, [&](int64_t row) { return std::is_gt(CompareValues(lows, i, keys, row)); });
      const int64_t end = *std::ranges::partition_point(
          keyed, [&](int64_t row) { return std::is_gteq(CompareValues(highs, i, keys, row)); });
      ARROW_RETURN_NOT_OK(test(tests[i], begin, end));
      ARROW_RETURN_NOT_OK(test(tests[i], std::ssize(keyed), keys.length()));
    }
    std::ranges::transform(is_known, is_true, is_known.begin(), std::bit_or());
    arrow::BooleanBuilder result;
    ARROW_RETURN_NOT_OK(result.AppendValues(is_true.data(), keys.length(), is_known.data()));
    return result.Finish();
  }

  /// The `value` of an `Op::kWithin`.
  Result<ArrayPtr> Cover() const {
    ARROW_ASSIGN_OR_RAISE(RowList rows, OrderOf(*lows));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr starts, TakeRows(lows, rows));
    for (size_t i = 1; i < rows.size(); ++i) {
      if (std::is_lt(CompareValues(highs, rows[i], *highs, rows[i - 1]))) rows[i] = rows[i - 1];
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr reaches, TakeRows(highs, rows));
    return Join({starts, reaches});
  }

  std::vector<Bound> tests;
  ArrayPtr lows;
  ArrayPtr highs;
};

/// The column that tells the most alternatives apart. Empty if none has enough ranges.
Result<ColumnPath> ChooseKey(std::span<const Ranges> all) {
  std::map<ColumnPath, size_t> counts;
  for (const Ranges& ranges : all) {
    for (const ColumnPath& column : std::views::keys(ranges)) ++counts[column];
  }
  std::pair<int64_t, ColumnPath> best;
  for (const auto& [column, count] : counts) {
    if (count < kWorthSorting) continue;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr lows, EndsOf(all, column, &Range::low));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr distinct, arrow::compute::Unique(lows));
    best = std::max(best, {distinct->length(), column});
  }
  return best.second;
}

/// Turns `a = 1 AND b = 2 OR a = 1 AND b = 3` into `a = 1 AND (b = 2 OR b = 3)`, so that a row
/// meets few alternatives even if the key has few values.
Result<std::vector<Bound>> FactorOut(const ColumnPath& key, std::vector<Bound> tests) {
  std::vector<Bound> factored;
  std::unordered_map<ScalarPtr, std::pair<Bound, std::vector<Bound>>, arrow::Scalar::Hash,
                     arrow::Scalar::PtrsEqual>
      by_value;
  for (Bound& test : tests) {
    std::vector<Bound> conjuncts = Conjuncts(std::move(test));
    const auto equality = std::ranges::find_if(conjuncts, [&](const Bound& it) {
      return it.op == Op::kEqual && RangesOf(it).contains(key);
    });
    if (equality == conjuncts.end()) {
      factored.push_back(AllOf(std::move(conjuncts)));
      continue;
    }
    auto& [common, rests] = by_value[RangesOf(*equality).at(key).low];
    common = std::move(*equality);
    conjuncts.erase(equality);
    rests.push_back(AllOf(std::move(conjuncts)));
  }
  for (auto& [common, rests] : std::views::values(by_value)) {
    ARROW_ASSIGN_OR_RAISE(Bound rest, BindCall("or", std::move(rests)));
    factored.push_back(AllOf(ArgsOf(std::move(common), std::move(rest))));
  }
  return factored;
}

/// Every one of `tests` has a range of `key`.
Result<Bound> JoinOn(const ColumnPath& key, std::vector<Bound> tests, std::span<const Ranges> all) {
  const auto alternatives = std::make_shared<Alternatives>();
  ARROW_ASSIGN_OR_RAISE(alternatives->tests, FactorOut(key, std::move(tests)));
  std::vector<Ranges> own;
  std::ranges::transform(alternatives->tests, std::back_inserter(own), RangesOf);
  ARROW_ASSIGN_OR_RAISE(alternatives->lows, EndsOf(own, key, &Range::low));
  ARROW_ASSIGN_OR_RAISE(alternatives->highs, EndsOf(own, key, &Range::high));
  std::vector<Bound> columns = {Bound::Column(key[0], alternatives->lows->type())};
  columns[0].column = key;
  for (Bound& test : alternatives->tests) Renumber(test, columns);

  // These follow from the alternatives, and let partitions and other columns prune too.
  std::vector<Bound> conjuncts;
  for (const Bound& column : columns) {
    const auto is_fixed = [&](const Ranges& it) {
      return it.contains(column.column) && it.at(column.column).low == it.at(column.column).high;
    };
    if (!std::ranges::all_of(all, is_fixed)) continue;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr members, EndsOf(all, column.column, &Range::low));
    ARROW_ASSIGN_OR_RAISE(conjuncts.emplace_back(), BindMembership(column, members));
  }
  ARROW_ASSIGN_OR_RAISE(
      conjuncts.emplace_back(),
      MakeCall(arrow::boolean(), std::move(columns),
               std::bind_front(&Alternatives::Run, alternatives), Failure::kNever, Op::kWithin));
  ARROW_ASSIGN_OR_RAISE(conjuncts.back().value, alternatives->Cover());
  return AllOf(std::move(conjuncts));
}

}  // namespace

Result<std::vector<Bound>> JoinRangedAlternatives(std::vector<Bound> alternatives) {
  // One that can fail must not meet the rows that those before it settle.
  if (std::ranges::any_of(alternatives, &Bound::can_fail)) return alternatives;
  std::vector<Bound> joined;
  while (alternatives.size() >= kWorthSorting) {
    std::vector<Ranges> all;
    std::ranges::transform(alternatives, std::back_inserter(all), RangesOf);
    ARROW_ASSIGN_OR_RAISE(const ColumnPath key, ChooseKey(all));
    if (key.empty()) break;
    std::vector<Bound> keyed;
    std::vector<Bound> others;
    for (size_t i = 0; i < all.size(); ++i)
      (all[i].contains(key) ? keyed : others).push_back(std::move(alternatives[i]));
    std::erase_if(all, [&](const Ranges& it) { return !it.contains(key); });
    ARROW_ASSIGN_OR_RAISE(joined.emplace_back(), JoinOn(key, std::move(keyed), all));
    alternatives = std::move(others);
  }
  std::ranges::move(alternatives, std::back_inserter(joined));
  return joined;
}

}  // namespace ebro
