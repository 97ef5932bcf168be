#include "rows/join_condition.h"

#include <algorithm>

#include <arrow/scalar.h>

namespace ebro {
namespace {

using Op = Bound::Op;

enum class Side : uint8_t { kTarget, kSource, kBoth, kNeither };

Side SideOf(const Bound& expr, int first_source) {
  const std::set<ColumnPath> columns = ColumnsOf(expr);
  if (columns.empty()) return Side::kNeither;
  if (columns.rbegin()->front() < first_source) return Side::kTarget;
  return columns.begin()->front() >= first_source ? Side::kSource : Side::kBoth;
}

std::optional<JoinCondition::Key> AsKey(const Bound& test, int first_source) {
  if (test.op != Op::kEqual && test.op != Op::kNullSafeEqual) return std::nullopt;
  for (const int target : {0, 1}) {
    if (SideOf(test.args[target], first_source) == Side::kTarget &&
        SideOf(test.args[1 - target], first_source) == Side::kSource) {
      return {{test.args[target], test.args[1 - target], test.op == Op::kNullSafeEqual}};
    }
  }
  return std::nullopt;
}

/// Sees `a <=> b` in `a = b OR (a IS NULL AND b IS NULL)`, which would otherwise try every pair.
std::optional<JoinCondition::Key> AsSpeltOutKey(const Bound& test, int first_source) {
  if (test.op != Op::kOr || test.args.size() != 2) return std::nullopt;
  const bool nulls_first = test.args[0].op == Op::kAnd;
  const Bound& nulls = test.args[nulls_first ? 0 : 1];
  std::optional<JoinCondition::Key> key = AsKey(test.args[nulls_first ? 1 : 0], first_source);
  if (!key || nulls.op != Op::kAnd || nulls.args.size() != 2) return std::nullopt;
  for (const Bound* side : {&key->target, &key->source}) {
    while (side->op == Op::kMonotonic) side = side->args.data();
    const auto tests_side = [&](const Bound& it) {
      return it.op == Op::kIsNull && it.args[0].op == Op::kColumn &&
             it.args[0].column == side->column;
    };
    if (std::ranges::none_of(nulls.args, tests_side)) return std::nullopt;
  }
  key->matches_null = true;
  return key;
}

}  // namespace

JoinCondition JoinCondition::Split(Bound condition, int first_source) {
  JoinCondition join;
  for (Bound& test : Conjuncts(std::move(condition))) {
    std::optional<Key> key = AsKey(test, first_source);
    if (!key) key = AsSpeltOutKey(test, first_source);
    const Side side = SideOf(test, first_source);
    if (key) {
      join.keys.push_back(std::move(*key));
    } else if (side == Side::kBoth || test.can_fail) {
      join.on_pairs.push_back(std::move(test));
    } else {
      (side == Side::kSource ? join.on_source : join.on_target).push_back(std::move(test));
    }
  }
  // The key of a source row that the condition rules out must not be able to fail.
  for (Key& key : join.keys) {
    if (!key.source.can_fail || join.on_source.empty()) continue;
    const TypePtr type = key.source.type;
    key.source = {.op = Op::kCase,
                  .type = type,
                  .args = {AllOf(join.on_source), std::move(key.source),
                           Bound::Literal(arrow::MakeNullScalar(type))},
                  .can_fail = true};
  }
  return join;
}

}  // namespace ebro
