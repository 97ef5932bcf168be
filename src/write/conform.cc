#include "write/conform.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <fmt/ranges.h>

#include "base/array_size.h"
#include "base/batch_budget.h"
#include "base/null_array.h"
#include "ebro/text.h"
#include "protocol/arrow_types.h"
#include "protocol/field_index.h"
#include "protocol/schema.h"
#include "write/exact_cast.h"

namespace ebro {
namespace {

using arrow::Type;

/// How two Delta schemas differ.
struct Differences {
  void CompareFields(const arrow::FieldVector& data, const arrow::FieldVector& table,
                     const std::string& prefix) {
    const FieldIndex in_table(table);
    const FieldIndex in_data(data);
    for (const FieldPtr& field : data) {
      if (!in_table.Find(field->name())) extra.push_back(prefix + field->name());
    }
    for (const FieldPtr& field : table) {
      if (const auto index = in_data.Find(field->name())) {
        CompareTypes(*data[*index]->type(), *field->type(), prefix + field->name());
      } else {
        (field->nullable() ? missing : missing_required).push_back(prefix + field->name());
      }
    }
  }

  void CompareTypes(const arrow::DataType& data, const arrow::DataType& table,
                    const std::string& name) {
    if (IsVariant(table) && data.id() == Type::STRING) return;
    if (data.id() != table.id() || !is_nested(data.id())) {
      if (!MayCastExactly(data, table)) {
        differing.push_back(
            fmt::format("'{}' is {} in the data and {} in the table", name, TypeName(data),
                        TypeName(table)) +
            (table.id() == Type::NA ? ", which the schema mode 'merge' can change" : ""));
      }
    } else if (data.id() == Type::MAP) {
      CompareTypes(*data.field(0)->type(), *table.field(0)->type(), name);
    } else {
      CompareFields(data.fields(), table.fields(), name + ".");
    }
  }

  std::vector<std::string> extra;
  std::vector<std::string> missing;
  std::vector<std::string> missing_required;
  std::vector<std::string> differing;
};

/// Undoes the encodings and list layouts that have no meaning for a table.
Result<ArrayPtr> Unwrap(const ArrayPtr& values) {
  Result<ArrayPtr> inner;
  switch (values->type_id()) {
    case Type::EXTENSION:
      inner = As<arrow::ExtensionArray>(*values).storage();
      break;
    case Type::DICTIONARY: {
      const auto& encoded = As<arrow::DictionaryArray>(*values);
      ArrayPtr dictionary = encoded.dictionary();
      if (is_binary_view_like(dictionary->type_id())) {  // Arrow cannot take from views.
        ARROW_ASSIGN_OR_RAISE(dictionary, arrow::compute::Cast(*dictionary, arrow::large_binary()));
      }
      inner = arrow::compute::Take(*dictionary, *encoded.indices());
      break;
    }
    case Type::RUN_END_ENCODED:
      inner = arrow::compute::RunEndDecode(values).Map(
          [](const arrow::Datum& plain) { return plain.make_array(); });
      break;
    case Type::LIST_VIEW:
      inner = arrow::ListArray::FromListView(As<arrow::ListViewArray>(*values),
                                             arrow::default_memory_pool());
      break;
    case Type::LARGE_LIST_VIEW:
      inner = arrow::LargeListArray::FromListView(As<arrow::LargeListViewArray>(*values),
                                                  arrow::default_memory_pool());
      break;
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
      inner = arrow::compute::Cast(*values, arrow::list(values->type()->field(0)));
      break;
    default:
      return values;
  }
  ARROW_RETURN_NOT_OK(inner);
  return Unwrap(*inner);
}

/// A field is null wherever its struct is, and only further nulls break NOT NULL.
Result<ArrayPtr> ConformField(const arrow::StructArray& values, std::optional<int> index,
                              const arrow::Field& field, const std::string& name, bool truncate) {
  ArrayPtr child = std::make_shared<arrow::NullArray>(values.length());
  if (index) {
    // Flattening needs a validity bitmap to combine with, which encoded arrays may lack.
    ARROW_ASSIGN_OR_RAISE(child, Unwrap(values.field(*index)));
    ARROW_ASSIGN_OR_RAISE(
        child, WithChildren(values, arrow::struct_({arrow::field("", child->type())}), {child}));
    ARROW_ASSIGN_OR_RAISE(child, Descend(child, std::array{0}));
  }
  ARROW_ASSIGN_OR_RAISE(child, Conform(child, field.type(), name, truncate));
  if (!field.nullable() && child->null_count() > values.null_count()) return NullRefused(name);
  return child;
}

Result<ArrayPtr> ConformStruct(const arrow::StructArray& values, const TypePtr& type,
                               const std::string& name, bool by_position, bool truncate) {
  const FieldIndex given(values.type()->fields());
  arrow::ArrayVector children;
  for (int i = 0; i < type->num_fields(); ++i) {
    const arrow::Field& field = *type->field(i);
    const auto index = by_position ? i : given.Find(field.name());
    ARROW_ASSIGN_OR_RAISE(children.emplace_back(),
                          ConformField(values, index, field, name + "." + field.name(), truncate));
  }
  return WithChildren(values, type, children);
}

Result<ArrayPtr> ConformList(const arrow::ListArray& lists, const TypePtr& type,
                             const std::string& name, bool truncate) {
  const arrow::Field& element = *type->field(0);
  ArrayPtr elements = ElementsOf(lists);
  if (type->id() == Type::MAP) {
    ARROW_ASSIGN_OR_RAISE(elements, ConformStruct(As<arrow::StructArray>(*elements), element.type(),
                                                  name, /*by_position=*/true, truncate));
    return WithElements(lists, type, elements);
  }
  ARROW_ASSIGN_OR_RAISE(elements, Conform(elements, element.type(), name + ".element", truncate));
  ARROW_ASSIGN_OR_RAISE(ArrayPtr conformed, WithElements(lists, type, elements));
  if (!element.nullable() && elements->null_count() > 0) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr reachable, As<arrow::ListArray>(*conformed).Flatten());
    if (reachable->null_count() > 0) return NullRefused(name + ".element");
  }
  return conformed;
}

/// Takes JSON text, or variants whose bytes are then checked.
Result<ArrayPtr> ConformVariant(const ArrayPtr& values, const std::string& name) {
  const bool is_json = values->type_id() != Type::STRUCT;
  ARROW_ASSIGN_OR_RAISE(
      const ArrayPtr given,
      is_json ? CastExactly(values, arrow::utf8(), name)
              : ConformStruct(As<arrow::StructArray>(*values), VariantType(), name, false, false));
  const Result<ArrayPtr> converted = is_json ? VariantsFromJson(*given) : VariantsToJson(*given);
  if (!converted.ok())
    return Error(ErrorCode::kSchemaMismatch, "column '{}': {}", name, converted.status().message());
  return is_json ? *converted : given;
}

}  // namespace

Status NullRefused(const std::string& name) {
  return Error(ErrorCode::kConstraintViolation,
               "column '{}' is NOT NULL, and the data has a null in it", name);
}

Result<ArrayPtr> Conform(const ArrayPtr& given, const TypePtr& type, const std::string& name,
                         bool truncate_nanoseconds) {
  ARROW_ASSIGN_OR_RAISE(ArrayPtr values, Unwrap(given));
  if (values->null_count() == values->length()) return MakeNullArray(type, values->length());
  if (IsVariant(*type)) return ConformVariant(values, name);
  if (type->id() == Type::STRUCT)
    return ConformStruct(As<arrow::StructArray>(*values), type, name, /*by_position=*/false,
                         truncate_nanoseconds);
  if (is_nested(type->id()))
    return ConformList(As<arrow::ListArray>(*values), type, name, truncate_nanoseconds);
  if (truncate_nanoseconds && HasNanoseconds(*values->type())) {
    values = NanosToMicros(*values,
                           arrow::timestamp(arrow::TimeUnit::MICRO,
                                            As<arrow::TimestampType>(*values->type()).timezone()));
  }
  return CastExactly(values, type, name);
}

Result<ArrayPtr> ConformInput(const ArrayPtr& given, const arrow::Field& field,
                              bool truncate_nanoseconds) {
  const int64_t given_bytes = GetDecodedBytes(*given);
  if (given_bytes > INT32_MAX) {
    return Status::CapacityError("column '", Printable(field.name()),
                                 "' has a value of more than 2 GiB, which Parquet cannot store");
  }
  ARROW_RETURN_NOT_OK(ChargeBatchBytes(given_bytes));
  ARROW_ASSIGN_OR_RAISE(ArrayPtr values,
                        Conform(given, field.type(), field.name(), truncate_nanoseconds));
  if (!IsSharedNullArray(*values->data()))
    ARROW_RETURN_NOT_OK(ChargeBatchBytes(GetDecodedBytes(*values) - given_bytes));
  return values;
}

Status ForEachConformedSlice(const Context& context, const arrow::RecordBatch& batch,
                             const SchemaPtr& schema, bool truncate_nanoseconds, int64_t max_bytes,
                             const std::function<Status(const BatchPtr&)>& consume) {
  constexpr int64_t kMaxRowCount = 1 << 18;
  const int64_t min_row_bytes = 1 + GetMinRowBytes(arrow::StructType(schema->fields()));
  BatchPtr slice;
  const auto make_slice = [&](int64_t offset, int64_t row_count) -> Status {
    ARROW_ASSIGN_OR_RAISE(
        arrow::ArrayVector columns,
        context.Map<ArrayPtr>(batch.num_columns(), row_count * batch.num_columns(), [&](size_t i) {
          return ConformInput(batch.column(static_cast<int>(i))->Slice(offset, row_count),
                              *WithoutMetadata(schema->fields()[i]), truncate_nanoseconds);
        }));
    slice = BatchOf(std::move(columns), row_count);
    return Status::OK();
  };
  return BatchSizer(std::clamp<int64_t>(max_bytes / min_row_bytes, 1, kMaxRowCount))
      .MakeAll(batch.num_rows(), max_bytes, make_slice, [&] { return consume(slice); });
}

Status CheckAssignable(const arrow::Schema& data, const arrow::FieldVector& columns,
                       Statement statement) {
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr converted, ToDeltaSchema(data));
  Differences found;
  found.CompareFields(converted->fields(), columns, "");
  std::vector<std::string> problems = found.differing;
  const auto note = [&](std::string_view what, const std::vector<std::string>& names) {
    if (!names.empty()) problems.push_back(fmt::format("{} '{}'", what, fmt::join(names, "', '")));
  };
  note("the table lacks", found.extra);
  const bool only_nulls_are_wrong = problems.empty();
  note("the data lacks the NOT NULL", found.missing_required);
  if (problems.empty()) return Status::OK();
  if (!only_nulls_are_wrong) {
    if (statement == Statement::kWrite || !found.extra.empty())
      note("the data lacks", found.missing);
    const char* conversion =
        statement == Statement::kWrite
            ? "convert the data, or overwrite with the schema mode 'overwrite' to take its types"
            : "convert the data, or add a CAST";
    problems.emplace_back(
        found.differing.empty() ? "the schema mode 'merge' would add the new columns" : conversion);
  }
  return Error(only_nulls_are_wrong ? ErrorCode::kConstraintViolation : ErrorCode::kSchemaMismatch,
               "the data does not fit the table's schema: {}", fmt::join(problems, "; "));
}

}  // namespace ebro
