#include <algorithm>

#include <arrow/array/util.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/api_vector.h>
#include <arrow/scalar.h>

#include "ebro/variant.h"
#include "expr/casts.h"
#include "expr/functions.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::Datum;
using arrow::Type;

Result<Bound> BindField(Bound parent, const Bound& name_literal) {
  ARROW_ASSIGN_OR_RAISE(const std::string name, LiteralText(name_literal));
  const arrow::FieldVector fields = parent.type->fields();
  const auto index = FindField(fields, name);
  if (!index) {
    return Error(ErrorCode::kInvalidExpression, "there is no field '{}'; the fields are {}", name,
                 ListNames(fields));
  }
  if (parent.op == Bound::Op::kColumn) {
    parent.column.push_back(*index);
    parent.type = fields[*index]->type();
    return parent;
  }
  const auto options = std::make_shared<arrow::compute::StructFieldOptions>(std::vector{*index});
  return MakeCall(fields[*index]->type(), ArgsOf(std::move(parent)),
                  ArrowKernel("struct_field", options));
}

/// An index outside the array gives null.
Result<Datum> ElementAt(const std::vector<Datum>& args) {
  ARROW_ASSIGN_OR_RAISE(const Rows rows, Rows::Of(args));
  if (!args[0].is_array())
    return Error(ErrorCode::kInvalidExpression, "a constant array cannot be indexed by a column");
  const arrow::ListArray lists(args[0].array());
  arrow::Int32Builder positions;
  for (int64_t row = 0; row < rows.size(); ++row) {
    const int32_t index = rows.AnyNull(row) ? -1 : rows.Get<int32_t>(1, row);
    const bool inside = index >= 0 && index < lists.value_length(row);
    ARROW_RETURN_NOT_OK(inside ? positions.Append(lists.value_offset(row) + index)
                               : positions.AppendNull());
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr indices, positions.Finish());
  return arrow::compute::Take(lists.values(), indices);
}

Result<Bound> BindSubscript(Args args) {
  const TypePtr type = args[0].type;
  if (IsStruct(*type)) return BindField(std::move(args[0]), args[1]);
  if (type->id() == Type::LIST) {
    ARROW_RETURN_NOT_OK(CoerceAll(args, {type, arrow::int32()}));
    return MakeCall(type->field(0)->type(), std::move(args), ElementAt);
  }
  if (type->id() != Type::MAP) {
    return Error(ErrorCode::kInvalidExpression, "a value of {} has no fields or elements",
                 TypeName(*type));
  }
  const auto& map = As<arrow::MapType>(*type);
  ARROW_ASSIGN_OR_RAISE(const Bound key, Coerce(std::move(args[1]), map.key_type()));
  if (!key.is_literal())
    return Error(ErrorCode::kInvalidExpression, "a map's key must be a constant");
  if (!key.value.scalar()->is_valid) return Bound::Literal(arrow::MakeNullScalar(map.item_type()));
  using Options = arrow::compute::MapLookupOptions;
  return MakeCall(
      map.item_type(), ArgsOf(std::move(args[0])),
      ArrowKernel("map_lookup", std::make_shared<Options>(key.value.scalar(), Options::FIRST)));
}

Result<Bound> BindSize(Args args) {
  if (args[0].type->id() != Type::LIST && args[0].type->id() != Type::MAP) {
    return Error(ErrorCode::kInvalidExpression, "expected an array or map, not {}",
                 TypeName(*args[0].type));
  }
  return MakeCall(arrow::int32(), std::move(args), [](const std::vector<Datum>& values) {
    const ArrayPtr lists =
        Relabel(*values[0].make_array(), arrow::list(values[0].type()->field(0)));
    return ArrowKernel("list_value_length")({lists});
  });
}

/// True if an element equals the value; otherwise null if one is null, and else false.
Result<Bound> BindArrayContains(Args args) {
  if (args[0].type->id() != Type::LIST || !args[1].is_literal()) {
    return Error(ErrorCode::kInvalidExpression, "expected an array and a constant");
  }
  const Bound element{
      .op = Bound::Op::kColumn, .type = args[0].type->field(0)->type(), .column = {0}};
  ARROW_ASSIGN_OR_RAISE(const Bound test, BindCall("=", ArgsOf(element, std::move(args[1]))));
  const auto kernel = [test](const std::vector<Datum>& values) -> Result<Datum> {
    const arrow::ListArray lists(values[0].array());
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr matches,
                          Evaluate(test, {lists.values()}, lists.values()->length()));
    arrow::BooleanBuilder contains;
    for (int64_t row = 0; row < lists.length(); ++row) {
      const auto own = matches->Slice(lists.value_offset(row), lists.value_length(row));
      const bool found = As<arrow::BooleanArray>(*own).true_count() > 0;
      const bool unknown = lists.IsNull(row) || (!found && own->null_count() > 0);
      ARROW_RETURN_NOT_OK(unknown ? contains.AppendNull() : contains.Append(found));
    }
    ARROW_ASSIGN_OR_RAISE(ArrayPtr result, contains.Finish());
    return result;
  };
  return MakeCall(arrow::boolean(), ArgsOf(std::move(args[0])), kernel);
}

/// The arguments of a kernel, with each scalar repeated to the length of the arrays.
Result<arrow::ArrayVector> Broadcast(const std::vector<Datum>& args) {
  const int64_t rows = std::ranges::find_if(args, &Datum::is_array)->length();
  arrow::ArrayVector arrays;
  for (const Datum& arg : args) {
    ARROW_ASSIGN_OR_RAISE(
        arrays.emplace_back(),
        arg.is_array() ? arg.make_array() : arrow::MakeArrayFromScalar(*arg.scalar(), rows));
  }
  return arrays;
}

Result<Bound> BindNamedStruct(Args args) {
  if (args.size() % 2 != 0)
    return Error(ErrorCode::kInvalidExpression, "expected a value after each name");
  arrow::FieldVector fields;
  Args values;
  for (size_t i = 0; i < args.size(); i += 2) {
    ARROW_ASSIGN_OR_RAISE(std::string name, LiteralText(args[i]));
    fields.push_back(arrow::field(std::move(name), args[i + 1].type));
    values.push_back(std::move(args[i + 1]));
  }
  const TypePtr type = arrow::struct_(fields);
  return MakeCall(type, std::move(values),
                  [type](const std::vector<Datum>& parts) -> Result<Datum> {
                    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector children, Broadcast(parts));
                    return arrow::StructArray(type, children[0]->length(), children).data();
                  });
}

/// For each row, a list of its values in all the columns.
Result<ArrayPtr> Interleave(const arrow::ArrayVector& columns) {
  const int64_t rows = columns[0]->length();
  RowList order;
  std::vector<int32_t> offsets = {0};
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < std::ssize(columns); ++i) order.push_back((i * rows) + row);
    offsets.push_back(static_cast<int32_t>(order.size()));
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr elements, Join(columns));
  ARROW_ASSIGN_OR_RAISE(elements, TakeRows(elements, order));
  return std::make_shared<arrow::ListArray>(ListOf(elements->type(), true), rows,
                                            arrow::Buffer::FromVector(std::move(offsets)),
                                            elements);
}

Result<Bound> BindArray(Args args) {
  if (args.empty()) {
    return Bound::Literal(std::make_shared<arrow::ListScalar>(std::make_shared<arrow::NullArray>(0),
                                                              ListOf(arrow::null(), true)));
  }
  ARROW_ASSIGN_OR_RAISE(const TypePtr element, Unify(args));
  return MakeCall(ListOf(element, true), std::move(args),
                  [](const std::vector<Datum>& parts) -> Result<Datum> {
                    return Broadcast(parts).Map(Interleave);
                  });
}

/// Keys must be constants, so that they are known to be distinct and not null.
Result<Bound> BindMap(Args args) {
  if (args.size() % 2 != 0)
    return Error(ErrorCode::kInvalidExpression, "expected a value after each key");
  std::array<Args, 2> sides;
  for (size_t i = 0; i < args.size(); ++i) sides[i % 2].push_back(std::move(args[i]));
  ARROW_ASSIGN_OR_RAISE(const TypePtr key_type, Unify(sides[0]));
  std::set<std::string> keys;
  for (const Bound& key : sides[0]) {
    if (!key.is_literal() || !key.value.scalar()->is_valid ||
        !keys.insert(key.value.scalar()->ToString()).second)
      return Error(ErrorCode::kInvalidExpression,
                   "the keys must be distinct constants, and not null");
  }
  ARROW_ASSIGN_OR_RAISE(Bound key_lists, BindArray(std::move(sides[0])));
  ARROW_ASSIGN_OR_RAISE(Bound value_lists, BindArray(std::move(sides[1])));
  const TypePtr type = MapOf(key_type, value_lists.type->field(0)->type(), true);
  return MakeCall(type, ArgsOf(std::move(key_lists), std::move(value_lists)),
                  [type](const std::vector<Datum>& parts) -> Result<Datum> {
                    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector lists, Broadcast(parts));
                    const auto& shape = As<arrow::ListArray>(*lists[0]);
                    const arrow::ArrayVector entries = {
                        ElementsOf(shape), ElementsOf(As<arrow::ListArray>(*lists[1]))};
                    return WithElements(shape, type,
                                        std::make_shared<arrow::StructArray>(
                                            type->field(0)->type(), entries[0]->length(), entries));
                  });
}

Result<Datum> ParseVariants(const std::vector<Datum>& args) {
  return VariantsFromJson(*args[0].make_array());
}

}  // namespace

void AddCollectionFunctions(FunctionTable& table) {
  table.Add("[]", {2, 2, BindSubscript});
  table.Add("size,cardinality,array_size", {1, 1, BindSize});
  table.Add("named_struct", {2, Function::kMany, BindNamedStruct});
  table.Add("array", {0, Function::kMany, BindArray});
  table.Add("map", {2, Function::kMany, BindMap});
  table.Add("parse_json", {arrow::utf8()}, VariantType(), ParseVariants, Failure::kPossible);
  table.Add("array_contains", {2, 2, BindArrayContains});
}

}  // namespace ebro
