#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/util/decimal.h>

#include "expr/bound.h"

// The two ways to get a kernel: Arrow's where it agrees with Spark, or a function of one row.
namespace ebro {

Kernel ArrowKernel(std::string function,
                   std::shared_ptr<arrow::compute::FunctionOptions> options = nullptr);

/// A kernel's arguments, read a row at a time. A scalar has the same value in every row.
class Rows {
 public:
  static Result<Rows> Of(const std::vector<arrow::Datum>& args);

  int64_t size() const { return size_; }

  bool AnyNull(int64_t row) const {
    return std::ranges::any_of(args_,
                               [&](const Arg& arg) { return arg.values->IsNull(row * arg.step); });
  }

  template <typename T>
  T Get(size_t arg, int64_t row) const {
    const arrow::Array& values = *args_[arg].values;
    row *= args_[arg].step;
    if constexpr (std::is_same_v<T, std::string_view>) {
      return As<arrow::BinaryArray>(values).GetView(row);
    } else if constexpr (std::is_same_v<T, bool>) {
      return As<arrow::BooleanArray>(values).Value(row);
    } else if constexpr (std::is_same_v<T, arrow::Decimal128>) {
      return T(As<arrow::Decimal128Array>(values).GetValue(row));
    } else {
      return values.data()->GetValues<T>(1)[row];
    }
  }

 private:
  struct Arg {
    ArrayPtr values;
    int64_t step;
  };

  std::vector<Arg> args_;
  int64_t size_ = 0;
};

namespace internal {

template <typename T>
Status AppendValue(arrow::ArrayBuilder& builder, const T& value) {
  if constexpr (std::is_convertible_v<T, std::string_view>) {
    return static_cast<arrow::BinaryBuilder&>(builder).Append(value);
  } else if constexpr (std::is_same_v<T, arrow::Decimal128>) {
    return static_cast<arrow::Decimal128Builder&>(builder).Append(value);
  } else {
    return static_cast<arrow::CTypeTraits<T>::BuilderType&>(builder).Append(value);
  }
}

template <typename T>
Status AppendValue(arrow::ArrayBuilder& builder, const std::optional<T>& value) {
  return value ? AppendValue(builder, *value) : builder.AppendNull();
}

template <typename T>
Status AppendValue(arrow::ArrayBuilder& builder, const Result<T>& value) {
  return value.ok() ? AppendValue(builder, *value) : value.status();
}

/// Calls `append` for each row that has no null, and yields null for the others.
Kernel BuildByRow(TypePtr type,
                  std::function<Status(const Rows&, int64_t, arrow::ArrayBuilder&)> append);

template <typename Out, typename... In>
Kernel RowKernel(TypePtr type, std::function<Out(In...)> function) {
  return BuildByRow(std::move(type),
                    [function = std::move(function)](const Rows& rows, int64_t row,
                                                     arrow::ArrayBuilder& builder) {
                      return [&]<size_t... kArg>(std::index_sequence<kArg...>) {
                        return AppendValue(builder, function(rows.Get<In>(kArg, row)...));
                      }(std::index_sequence_for<In...>());
                    });
}

}  // namespace internal

/// A kernel from a function of one row's values, which may return T, optional<T> or Result<T>.
/// Dates are int32_t and timestamps int64_t. A null in any argument gives null.
template <typename Function>
Kernel RowKernel(TypePtr type, Function function) {
  return internal::RowKernel(std::move(type), std::function(std::move(function)));
}

enum class Failure : uint8_t { kNever, kPossible };

/// A node that applies `kernel`, or its value if all arguments are literals.
Result<Bound> MakeCall(TypePtr type, std::vector<Bound> args, Kernel kernel,
                       Failure failure = Failure::kNever, Bound::Op op = Bound::Op::kCall);

/// Moves expressions into a list, where a braced list would copy them.
template <typename... Args>
std::vector<Bound> ArgsOf(Args&&... args) {
  std::vector<Bound> list;
  (list.push_back(std::forward<Args>(args)), ...);
  return list;
}

}  // namespace ebro
