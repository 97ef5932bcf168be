#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "expr/casts.h"
#include "expr/kernels.h"

// The functions and operators of SQL, in one file for each family.
namespace ebro {

using Args = std::vector<Bound>;

struct Function {
  static constexpr size_t kMany = SIZE_MAX;

  size_t least_args;
  size_t most_args;
  std::function<Result<Bound>(Args)> bind;
};

class FunctionTable {
 public:
  /// `names` are separated by commas.
  void Add(std::string_view names, const Function& function);

  /// Adds a function with one signature. Arguments are coerced to `parameters`.
  void Add(std::string_view names, const arrow::DataTypeVector& parameters, const TypePtr& result,
           const Kernel& kernel, Failure failure = Failure::kNever);

  /// The same, from a function of one row.
  template <typename RowFunction>
  void AddByRow(std::string_view names, const arrow::DataTypeVector& parameters,
                const TypePtr& result, RowFunction function, Failure failure = Failure::kNever) {
    Add(names, parameters, result, RowKernel(result, std::move(function)), failure);
  }

  const std::map<std::string, Function, std::less<>>& all() const { return functions_; }

 private:
  std::map<std::string, Function, std::less<>> functions_;
};

void AddComparisons(FunctionTable& table);
void AddLogic(FunctionTable& table);
void AddArithmetic(FunctionTable& table);
void AddStringFunctions(FunctionTable& table);
void AddDateFunctions(FunctionTable& table);
void AddCollectionFunctions(FunctionTable& table);

/// Binds a call of any function in the table.
Result<Bound> BindCall(std::string_view function, Args args);

/// Coerces each argument to the type at its position, or to the last if there are more.
Status CoerceAll(Args& args, const arrow::DataTypeVector& types);

/// The text of an argument that must be a string literal.
Result<std::string> LiteralText(const Bound& arg);

}  // namespace ebro
