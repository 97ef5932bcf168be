#include "expr/prune.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <map>
#include <ranges>

#include <arrow/api.h>

namespace ebro {
namespace {

using arrow::Type;
using Mask = std::vector<bool>;
using Op = Bound::Op;
using Order = std::partial_ordering;

template <typename Array>
Order CompareAs(const arrow::Array& a, int64_t i, const arrow::Array& b, int64_t j) {
  return As<Array>(a).GetView(i) <=> As<Array>(b).GetView(j);
}

/// Which relations to a constant some value of a container may have.
struct Relations {
  bool below;
  bool equal;
  bool above;
};

Relations Relate(const Bounds& bounds, int64_t container, const arrow::Array& constants,
                 int64_t constant) {
  if (!bounds.may_be_set[container]) return {};
  const Order min = CompareValues(bounds.min, container, constants, constant);
  const Order max = CompareValues(bounds.max, container, constants, constant);
  // A NaN is above everything, and may hide behind any maximum.
  return {.below = !std::is_gteq(min),
          .equal = !std::is_gt(min) && !std::is_lt(max),
          .above = !std::is_lteq(max) || is_floating(constants.type_id())};
}

class Pruner {
 public:
  explicit Pruner(const Containers& containers) : containers_(containers) {}

  /// Where `expr` may have the value `outcome`. Asking for false, and never negating an answer,
  /// is what makes NOT safe.
  Result<Mask> MayBe(const Bound& expr, bool outcome) {
    if (const ArrayPtr exact = TryExactly(expr)) {
      const auto& values = As<arrow::BooleanArray>(*exact);
      return Where([&](int64_t i) { return values.IsValid(i) && values.Value(i) == outcome; });
    }
    switch (expr.op) {
      case Op::kNot:
        return MayBe(expr.args[0], !outcome);
      case Op::kAnd:
      case Op::kOr:
        return Connect(expr, outcome);
      case Op::kIsNull: {
        ARROW_ASSIGN_OR_RAISE(Bounds bounds, BoundsOf(expr.args[0]));
        return outcome ? std::move(bounds.may_be_null) : std::move(bounds.may_be_set);
      }
      case Op::kEqual:
      case Op::kLess:
      case Op::kLessOrEqual:
      case Op::kNullSafeEqual:
        return Comparison(expr, outcome);
      case Op::kIn:
        return outcome ? AnyMember(expr) : NoMember(expr);
      case Op::kHasPrefix:
        return outcome ? Prefix(expr) : Anywhere();
      case Op::kWithin:
        return outcome ? AnyRange(expr) : Anywhere();
      default:
        return Anywhere();
    }
  }

  /// Where `expr` may be null.
  Result<Mask> MayBeNull(const Bound& expr) {
    if (const ArrayPtr exact = TryExactly(expr))
      return Where([&](int64_t i) { return exact->IsNull(i); });
    if (expr.op == Op::kColumn)
      return BoundsOf(expr).Map([](Bounds it) { return std::move(it.may_be_null); });
    if (expr.op == Op::kIsNull || expr.op == Op::kNullSafeEqual)
      return Mask(containers_.count, false);
    const bool only_by_arguments =
        expr.op == Op::kNot || expr.op == Op::kAnd || expr.op == Op::kOr || expr.op == Op::kEqual ||
        expr.op == Op::kLess || expr.op == Op::kLessOrEqual || expr.op == Op::kMonotonic ||
        (expr.op == Op::kIn && expr.value.null_count() == 0);
    if (!only_by_arguments) return Anywhere();
    Mask result(containers_.count, false);
    for (const Bound& arg : expr.args) {
      ARROW_ASSIGN_OR_RAISE(const Mask next, MayBeNull(arg));
      result = Where([&](int64_t i) { return result[i] || next[i]; });
    }
    return result;
  }

 private:
  template <typename Test>
  Mask Where(Test test) const {
    Mask mask(containers_.count);
    for (int64_t i = 0; i < containers_.count; ++i) mask[i] = test(i);
    return mask;
  }

  Mask Anywhere() const { return Mask(containers_.count, true); }

  bool IsConstant(const Bound& expr) const {
    if (expr.op == Op::kColumn)
      return !containers_.constants.empty() && containers_.constants[expr.column[0]];
    return std::ranges::all_of(expr.args, [&](const Bound& arg) { return IsConstant(arg); });
  }

  /// A failure is left for the rows to report: another condition may keep them all from it.
  ArrayPtr TryExactly(const Bound& expr) const {
    if (!IsConstant(expr)) return nullptr;
    return Evaluate(expr, containers_.constants, containers_.count).ValueOr(nullptr);
  }

  Result<Bounds> BoundsOf(const Bound& expr) {
    if (expr.op == Op::kColumn && !IsConstant(expr)) {
      if (!columns_.contains(expr.column)) {
        ARROW_ASSIGN_OR_RAISE(Bounds bounds, containers_.bounds(expr.column));
        columns_.emplace(expr.column, std::move(bounds));
      }
      return columns_.at(expr.column);
    }
    if (expr.op != Op::kMonotonic) return Bounds(containers_.count);
    ARROW_ASSIGN_OR_RAISE(Bounds bounds, BoundsOf(expr.args[0]));
    for (ArrayPtr* bound : {&bounds.min, &bounds.max}) {
      if (!*bound) continue;
      ARROW_ASSIGN_OR_RAISE(const arrow::Datum mapped, expr.kernel({*bound}));
      *bound = mapped.make_array();
    }
    return bounds;
  }

  Result<Mask> Connect(const Bound& expr, bool outcome) {
    const bool needs_all = (expr.op == Op::kAnd) == outcome;
    Mask result(containers_.count, needs_all);
    for (const Bound& arg : expr.args) {
      ARROW_ASSIGN_OR_RAISE(const Mask next, MayBe(arg, outcome));
      result =
          Where([&](int64_t i) { return needs_all ? result[i] && next[i] : result[i] || next[i]; });
    }
    return result;
  }

  Result<Mask> Comparison(const Bound& expr, bool outcome) {
    const bool literal_first = expr.args[0].is_literal();
    const Bound& literal = expr.args[literal_first ? 0 : 1];
    if (!literal.is_literal()) return Anywhere();
    const Bound& operand = expr.args[literal_first ? 1 : 0];
    ARROW_ASSIGN_OR_RAISE(Bounds bounds, BoundsOf(operand));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr constant, Evaluate(literal, {}, 1));
    const bool null_safe = expr.op == Op::kNullSafeEqual;
    if (constant->IsNull(0)) {
      if (!null_safe) return Mask(containers_.count, false);
      return outcome ? std::move(bounds.may_be_null) : std::move(bounds.may_be_set);
    }
    const bool orders = expr.op == Op::kLess || expr.op == Op::kLessOrEqual;
    const Relations holds = {.below = orders && !literal_first,
                             .equal = expr.op != Op::kLess,
                             .above = orders && literal_first};
    Mask mask = Where([&](int64_t i) {
      const Relations may = Relate(bounds, i, *constant, 0);
      return (may.below && holds.below == outcome) || (may.equal && holds.equal == outcome) ||
             (may.above && holds.above == outcome) ||
             (null_safe && !outcome && bounds.may_be_null[i]);
    });
    if (orders || !outcome) return mask;
    return WhereAlsoHeld(std::move(mask), operand, constant);
  }

  /// Narrows `mask` to where `operand` may be one of `values`, by more than its bounds.
  Result<Mask> WhereAlsoHeld(Mask mask, const Bound& operand, const ArrayPtr& values) const {
    if (containers_.rule_out && operand.op == Op::kColumn)
      ARROW_RETURN_NOT_OK(containers_.rule_out(operand.column, values, mask));
    return mask;
  }

  /// The first member that is not below a container's minimum. NaN and null sort last.
  static int64_t FirstCandidate(const Bounds& bounds, int64_t container,
                                const arrow::Array& members) {
    return *std::ranges::partition_point(
        std::views::iota(int64_t{0}, members.length() - 1), [&](int64_t member) {
          return std::is_gt(CompareValues(bounds.min, container, members, member));
        });
  }

  Result<Mask> AnyMember(const Bound& in) {
    ARROW_ASSIGN_OR_RAISE(const Bounds bounds, BoundsOf(in.args[0]));
    const ArrayPtr members =
        in.value.make_array()->Slice(0, in.value.length() - in.value.null_count());
    if (members->length() == 0) return Mask(containers_.count, false);
    Mask mask = Where([&](int64_t i) {
      if (!bounds.min || bounds.min->IsNull(i)) {
        return bounds.may_be_set[i] &&
               (Relate(bounds, i, *members, 0).equal || is_floating(members->type_id()));
      }
      // The last member may be NaN, which no bounds rule out.
      return Relate(bounds, i, *members, FirstCandidate(bounds, i, *members)).equal ||
             Relate(bounds, i, *members, members->length() - 1).equal;
    });
    return WhereAlsoHeld(std::move(mask), in.args[0], members);
  }

  Result<Mask> NoMember(const Bound& in) {
    if (in.value.null_count() > 0) return Mask(containers_.count, false);
    ARROW_ASSIGN_OR_RAISE(const Bounds bounds, BoundsOf(in.args[0]));
    const ArrayPtr members = in.value.make_array();
    return Where([&](int64_t i) {
      const Relations may = Relate(bounds, i, *members, FirstCandidate(bounds, i, *members));
      return may.below || may.above;
    });
  }

  Result<Mask> AnyRange(const Bound& within) {
    ARROW_ASSIGN_OR_RAISE(const Bounds bounds, BoundsOf(within.args[0]));
    const ArrayPtr ends = within.value.make_array();
    const int64_t count = ends->length() / 2;
    const ArrayPtr reaches = ends->Slice(count);
    return Where([&](int64_t i) {
      const int64_t first = FirstCandidate(bounds, i, *reaches);
      return bounds.may_be_set[i] && !std::is_gt(CompareValues(bounds.min, i, *reaches, first)) &&
             !std::is_lt(CompareValues(bounds.max, i, *ends, first));
    });
  }

  Result<Mask> Prefix(const Bound& test) {
    ARROW_ASSIGN_OR_RAISE(const Bounds bounds, BoundsOf(test.args[0]));
    const std::string_view prefix = test.value.scalar_as<arrow::StringScalar>().view();
    const auto compare = [&](const ArrayPtr& bound, int64_t i) -> Order {
      if (!bound || bound->IsNull(i)) return Order::unordered;
      return As<arrow::StringArray>(*bound).GetView(i).substr(0, prefix.size()) <=> prefix;
    };
    return Where([&](int64_t i) {
      return bounds.may_be_set[i] && !std::is_gt(compare(bounds.min, i)) &&
             !std::is_lt(compare(bounds.max, i));
    });
  }

  const Containers& containers_;
  std::map<ColumnPath, Bounds> columns_;
};

}  // namespace

Order CompareValues(const ArrayPtr& a, int64_t i, const arrow::Array& b, int64_t j) {
  if (!a || a->IsNull(i) || b.IsNull(j)) return Order::unordered;
  switch (b.type_id()) {
    case Type::BOOL:
      return CompareAs<arrow::BooleanArray>(*a, i, b, j);
    case Type::INT8:
      return CompareAs<arrow::Int8Array>(*a, i, b, j);
    case Type::INT16:
      return CompareAs<arrow::Int16Array>(*a, i, b, j);
    case Type::INT32:
      return CompareAs<arrow::Int32Array>(*a, i, b, j);
    case Type::INT64:
      return CompareAs<arrow::Int64Array>(*a, i, b, j);
    case Type::FLOAT:
      return CompareAs<arrow::FloatArray>(*a, i, b, j);
    case Type::DOUBLE:
      return CompareAs<arrow::DoubleArray>(*a, i, b, j);
    case Type::DATE32:
      return CompareAs<arrow::Date32Array>(*a, i, b, j);
    case Type::TIMESTAMP:
      return CompareAs<arrow::TimestampArray>(*a, i, b, j);
    case Type::STRING:
    case Type::BINARY:
      return CompareAs<arrow::BinaryArray>(*a, i, b, j);
    case Type::DECIMAL128: {
      const arrow::Decimal128 left(As<arrow::Decimal128Array>(*a).GetValue(i));
      const arrow::Decimal128 right(As<arrow::Decimal128Array>(b).GetValue(j));
      return std::pair(left.high_bits(), left.low_bits()) <=>
             std::pair(right.high_bits(), right.low_bits());
    }
    default:
      return Order::unordered;
  }
}

Result<RowList> MustMatch(const Bound& condition, const Containers& containers) {
  Pruner pruner(containers);
  ARROW_ASSIGN_OR_RAISE(const Mask may_be_false, pruner.MayBe(condition, false));
  ARROW_ASSIGN_OR_RAISE(const Mask may_be_null, pruner.MayBeNull(condition));
  RowList matching;
  for (uint32_t i = 0; i < containers.count; ++i) {
    if (!may_be_false[i] && !may_be_null[i]) matching.push_back(i);
  }
  return matching;
}

Result<RowList> MayMatch(const Bound& condition, const Containers& containers) {
  ARROW_ASSIGN_OR_RAISE(const Mask mask, Pruner(containers).MayBe(condition, true));
  RowList matching;
  for (uint32_t i = 0; i < mask.size(); ++i) {
    if (mask[i]) matching.push_back(i);
  }
  return matching;
}

}  // namespace ebro
