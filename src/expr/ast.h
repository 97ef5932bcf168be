#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/arrays.h"
#include "ebro/filter.h"

namespace ebro {

using ScalarPtr = std::shared_ptr<arrow::Scalar>;

/// How deep an expression may nest. Chains of AND, of OR, and IN lists are flat.
inline constexpr int kMostExpressionDepth = 200;

/// An expression as written, before its names and types are known.
struct Expr {
  enum class Kind : uint8_t { kLiteral, kName, kCall };

  static Expr Literal(ScalarPtr value) {
    return {.kind = Kind::kLiteral, .value = std::move(value)};
  }
  static Expr Name(std::vector<std::string> parts) {
    return {.kind = Kind::kName, .parts = std::move(parts)};
  }
  static Expr Call(std::string function, std::vector<Expr> args, TypePtr type = nullptr);

  /// Takes its arguments by value, so that they are moved and not copied as from a braced list.
  template <typename... Args>
  static Expr Apply(std::string function, Args... args) {
    std::vector<Expr> list;
    (list.push_back(std::move(args)), ...);
    return Call(std::move(function), std::move(list));
  }

  Kind kind;
  ScalarPtr value;
  /// A dotted name. For a string in double quotes, the column that it may have been meant as.
  std::vector<std::string> parts;
  std::string function;  // In lower case. Operators are functions too.
  std::vector<Expr> args;
  TypePtr type;  // The target of a cast.
  int depth = 1;
};

/// Parses Spark SQL and puts the parameters' values in place.
Result<Expr> ParseSql(const Sql& sql);

/// Parses a list of dotted names, such as "a, b.`c d`".
Result<std::vector<std::vector<std::string>>> ParseNames(std::string_view text);

/// The parts of a dotted name. One with spaces or dots needs no backticks if it is a column's.
std::vector<std::string> ParsePath(const std::string& text, const arrow::FieldVector& columns);

/// The column or struct field that such a name leads to.
Result<ColumnPath> ResolvePath(const std::string& text, const arrow::Schema& schema);

Result<Expr> FromArrow(const arrow::compute::Expression& expression);

}  // namespace ebro
