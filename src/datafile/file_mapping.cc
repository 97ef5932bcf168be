#include "datafile/file_mapping.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/util/key_value_metadata.h>

#include "base/datetime.h"
#include "datafile/variant_shredding.h"
#include "expr/kernels.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::Type;

Status Mismatch(const arrow::DataType& stored, const arrow::DataType& wanted) {
  return Error(ErrorCode::kCorruptTable, "the file holds {} where the table has {}",
               TypeName(stored), TypeName(wanted));
}

Result<ArrayPtr> ConformFlat(const ArrayPtr& values, const TypePtr& type) {
  const Type::type from = values->type_id();
  const Type::type to = type->id();
  const auto is_number = [](Type::type id) { return is_numeric(id) || is_decimal(id); };
  const auto is_bytes = [](Type::type id) {
    return is_base_binary_like(id) || id == Type::FIXED_SIZE_BINARY;
  };
  if (is_binary_view_like(from) && is_binary_like(to)) return values;
  if (from == Type::BINARY && to == Type::STRING) return Relabel(*values, type);
  if (to == Type::TIMESTAMP && HasNanoseconds(*values->type())) {
    return NanosToMicros(*values, type);
  }
  const bool related =
      (is_number(from) && is_number(to)) || (is_bytes(from) && is_bytes(to)) ||
      ((from == Type::DATE32 || from == Type::TIMESTAMP) && to == Type::TIMESTAMP) ||
      (from == Type::INT32 && to == Type::DATE32);
  if (!related) return Mismatch(*values->type(), *type);
  auto cast = arrow::compute::Cast(*values, type);
  if (cast.status().IsInvalid()) return Mismatch(*values->type(), *type);
  return cast;
}

/// The day that has the same name in the Gregorian calendar as this one has in the Julian.
int64_t RenameJulianDay(int64_t days) {
  constexpr int64_t kFirstGregorianDay = -141'427;  // 1582-10-15
  constexpr int64_t kJulianMarchOfYearZero = -719'470;
  if (days >= kFirstGregorianDay) return days;
  const int64_t year = FloorDiv((4 * (days - kJulianMarchOfYearZero)) + 3, 1461);  // From March.
  return days + 2 - FloorDiv(year, 100) + FloorDiv(year, 400);
}

Result<ArrayPtr> FromJulian(const ArrayPtr& values) {
  const TypePtr& type = values->type();
  const auto date = [](int32_t days) { return static_cast<int32_t>(RenameJulianDay(days)); };
  const auto time = [](int64_t micros) {
    const int64_t days = FloorDiv(micros, kMicrosPerDay);
    return static_cast<int64_t>(static_cast<uint64_t>(micros) +
                                ((RenameJulianDay(days) - days) * kMicrosPerDay));
  };
  ARROW_ASSIGN_OR_RAISE(
      const arrow::Datum renamed,
      (type->id() == Type::DATE32 ? RowKernel(type, date) : RowKernel(type, time))({values}));
  return renamed.make_array();
}

}  // namespace

std::optional<int> FileMapping::Match(const arrow::FieldVector& stored,
                                      const arrow::Field& wanted) const {
  const auto id = table_ != nullptr && table_->mapping == ColumnMapping::kId
                      ? MetadataOf(wanted, kColumnIdKey).integer()
                      : std::nullopt;
  const std::string key = id                  ? std::to_string(*id)
                          : table_ != nullptr ? table_->PhysicalName(wanted)
                                              : wanted.name();
  for (size_t step = 0; step < stored.size(); ++step) {
    const size_t index = (next_ + step) % stored.size();
    const auto& metadata = stored[index]->metadata();
    if (id ? metadata && metadata->Get("PARQUET:field_id").ValueOr("") == key
           : stored[index]->name() == key) {
      next_ = index + 1;
      return static_cast<int>(index);
    }
  }
  return id ? std::nullopt : FindField(stored, key);
}

const FileField* FileMapping::Find(const ParquetFile& file, const arrow::FieldVector& path) const {
  const FileField* found = nullptr;
  for (const FieldPtr& wanted : path) {
    if (found != nullptr && found->field->type()->id() != Type::STRUCT) return nullptr;
    const auto index =
        Match(found != nullptr ? found->field->type()->fields() : file.fields(), *wanted);
    if (!index) return nullptr;
    found = &(found != nullptr ? found->children : file.columns())[*index];
  }
  return found;
}

Result<ArrayPtr> FileMapping::ConformStruct(const arrow::StructArray& values, const TypePtr& type,
                                            const TypePtr& row_type) const {
  arrow::ArrayVector children;
  for (int i = 0; i < type->num_fields(); ++i) {
    const TypePtr& child_type = row_type->field(i)->type();
    const auto stored = Match(values.type()->fields(), *type->field(i));
    ARROW_ASSIGN_OR_RAISE(children.emplace_back(),
                          stored
                              ? Conform(values.field(*stored), type->field(i)->type(), child_type)
                              : arrow::MakeArrayOfNull(child_type, values.length()));
  }
  return WithChildren(values, row_type, children);
}

Result<ArrayPtr> FileMapping::Conform(const ArrayPtr& values, const TypePtr& type,
                                      const TypePtr& row_type) const {
  if (values->type_id() == Type::NA || type->id() == Type::NA)
    return arrow::MakeArrayOfNull(row_type, values->length());
  if (!is_nested(type->id())) {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr flat,
                          values->type()->Equals(type) ? values : ConformFlat(values, type));
    const bool from_date = values->type_id() == Type::DATE32;
    return has_julian_dates_ && (from_date || type->Equals(TimestampType())) ? FromJulian(flat)
                                                                             : flat;
  }
  if (values->type_id() != type->id()) return Mismatch(*values->type(), *type);
  if (IsVariant(*type)) return ReassembleVariants(As<arrow::StructArray>(*values));
  if (type->id() == Type::STRUCT)
    return ConformStruct(As<arrow::StructArray>(*values), type, row_type);

  const auto& lists = As<arrow::ListArray>(*values);
  ArrayPtr elements = ElementsOf(lists);
  const TypePtr& element = type->field(0)->type();
  const TypePtr& row_element = row_type->field(0)->type();
  if (type->id() == Type::LIST) {
    ARROW_ASSIGN_OR_RAISE(elements, Conform(elements, element, row_element));
  } else {
    arrow::ArrayVector key_and_value = As<arrow::StructArray>(*elements).fields();
    for (int i = 0; i < 2; ++i) {
      ARROW_ASSIGN_OR_RAISE(key_and_value[i], Conform(key_and_value[i], element->field(i)->type(),
                                                      row_element->field(i)->type()));
    }
    ARROW_ASSIGN_OR_RAISE(elements, WithChildren(*elements, row_element, key_and_value));
  }
  return WithElements(lists, row_type, elements);
}

}  // namespace ebro
