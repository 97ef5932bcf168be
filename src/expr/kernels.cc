#include "expr/kernels.h"

#include <arrow/compute/exec.h>
#include <arrow/compute/function_options.h>

#include "base/batch_budget.h"

namespace ebro {

Kernel ArrowKernel(std::string function, std::shared_ptr<arrow::compute::FunctionOptions> options) {
  return [function = std::move(function),
          options = std::move(options)](const std::vector<arrow::Datum>& args) {
    return arrow::compute::CallFunction(function, args, options.get());
  };
}

Result<Rows> Rows::Of(const std::vector<arrow::Datum>& args) {
  Rows rows;
  for (const arrow::Datum& arg : args) {
    if (arg.is_array()) {
      rows.args_.push_back({arg.make_array(), 1});
      rows.size_ = arg.length();
    } else {
      ARROW_ASSIGN_OR_RAISE(ArrayPtr single, arrow::MakeArrayFromScalar(*arg.scalar(), 1));
      rows.args_.push_back({std::move(single), 0});
    }
  }
  return rows;
}

Kernel internal::BuildByRow(
    TypePtr type, std::function<Status(const Rows&, int64_t, arrow::ArrayBuilder&)> append) {
  // Dates and timestamps are built as the integers that they are.
  TypePtr storage = type;
  if (type->id() == arrow::Type::DATE32) storage = arrow::int32();
  if (type->id() == arrow::Type::TIMESTAMP) storage = arrow::int64();
  return [type = std::move(type), storage, append = std::move(append)](
             const std::vector<arrow::Datum>& args) -> Result<arrow::Datum> {
    ARROW_ASSIGN_OR_RAISE(const Rows rows, Rows::Of(args));
    ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(storage));
    ARROW_RETURN_NOT_OK(builder->Reserve(rows.size()));
    const auto* strings =
        is_binary_like(storage->id()) ? &As<arrow::BinaryBuilder>(*builder) : nullptr;
    for (int64_t row = 0; row < rows.size(); ++row) {
      if (strings != nullptr && row % 8 == 0)
        ARROW_RETURN_NOT_OK(CheckBatchBytes(strings->value_data_length()));
      ARROW_RETURN_NOT_OK(rows.AnyNull(row) ? builder->AppendNull() : append(rows, row, *builder));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, builder->Finish());
    return Relabel(*values, type);
  };
}

Result<Bound> MakeCall(TypePtr type, std::vector<Bound> args, Kernel kernel, Failure failure,
                       Bound::Op op) {
  const bool constant = std::ranges::all_of(args, &Bound::is_literal);
  const bool can_fail =
      failure == Failure::kPossible || std::ranges::any_of(args, &Bound::can_fail);
  Bound call{.op = op,
             .type = std::move(type),
             .args = std::move(args),
             .kernel = std::move(kernel),
             .can_fail = can_fail};
  // Some functions use an argument more than once, so that nesting them multiplies the size.
  constexpr int64_t kMostNodes = 200'000;
  for (const Bound& arg : call.args) call.nodes += arg.nodes;
  if (call.nodes > kMostNodes)
    return Error(ErrorCode::kInvalidExpression, "the expression has more than {} parts",
                 kMostNodes);
  if (!constant) return call;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr result, Evaluate(call, {}, 1));
  ARROW_ASSIGN_OR_RAISE(ScalarPtr value, result->GetScalar(0));
  return Bound::Literal(std::move(value));
}

}  // namespace ebro
