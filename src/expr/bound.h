#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <vector>

#include <arrow/datum.h>

#include "base/arrays.h"
#include "expr/ast.h"

namespace ebro {

/// Computes a result from arguments of which at least one is an array. Thread-safe.
using Kernel = std::function<Result<arrow::Datum>(const std::vector<arrow::Datum>&)>;

/// An expression whose names, types and kernels are settled. Immutable.
struct Bound {
  /// What evaluation and pruning must tell apart. Anything else is a `kCall`.
  enum class Op : uint8_t {
    kLiteral,
    kColumn,
    kAnd,
    kOr,
    kCase,  // Pairs of condition and value, then the default.
    kCoalesce,
    kNot,
    kIsNull,
    kEqual,  // A literal operand of these three may be on either side.
    kLess,
    kLessOrEqual,
    kNullSafeEqual,
    kIn,         // `value` holds the sorted members, with nulls last.
    kHasPrefix,  // True only if the argument starts with `value`.
    // True only if the first argument is in one of some ranges. `value` holds their starts in
    // order, and then for each the furthest end so far.
    kWithin,
    kMonotonic,  // A function of one argument that keeps order and nulls.
    kCall,
  };

  static Bound Literal(ScalarPtr value);
  static Bound Column(int column, TypePtr type) {
    return {.op = Op::kColumn, .type = std::move(type), .column = {column}};
  }
  bool is_literal() const { return op == Op::kLiteral; }

  Op op;
  TypePtr type;
  std::vector<Bound> args;
  Kernel kernel;
  arrow::Datum value;
  ColumnPath column;
  /// Whether some row could make it fail, as by overflow.
  bool can_fail = false;
  int64_t nodes = 1;
};

/// Resolves `expr` against a table's schema, with Spark's ANSI rules for types.
/// `now_micros` is the value of current_timestamp().
Result<Bound> Bind(const Expr& expr, const arrow::Schema& schema, int64_t now_micros);

/// Columns that an expression can name, with or without the alias. They are numbered from `first`.
struct Relation {
  std::string alias;
  const arrow::Schema* schema;
  int first = 0;
  /// If set, the columns are out of reach, for this reason.
  std::string_view unseen;
};

/// The same, against several relations. A name without an alias must be in only one.
Result<Bound> Bind(const Expr& expr, std::span<const Relation> relations, int64_t now_micros);

/// Fails unless the expression is Boolean.
Result<Bound> AsCondition(Bound expr);

/// Whether `value` is one of `members`, which have its type. Null where a null member may be it.
Result<Bound> BindMembership(Bound value, const ArrayPtr& members);

/// Maps -0.0 to 0.0 and every NaN to one, so that equal values have equal bytes.
Result<arrow::Datum> Canonical(const arrow::Datum& values);

/// Parses and binds a filter, which must be Boolean.
Result<Bound> BindFilter(const Filter& filter, const arrow::Schema& schema, int64_t now_micros);

/// Evaluates for `rows` rows. `columns` follows the schema, and needs only the columns used.
Result<ArrayPtr> Evaluate(const Bound& expr, const arrow::ArrayVector& columns, int64_t rows);

/// The columns and nested fields that an expression reads.
std::set<ColumnPath> ColumnsOf(const Bound& expr);

/// The operands of a chain of ANDs, or else the expression itself.
std::vector<Bound> Conjuncts(Bound expr);

Bound AllOf(std::vector<Bound> conditions);
Bound AnyOf(std::vector<Bound> conditions);

}  // namespace ebro
