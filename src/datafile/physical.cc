#include "datafile/physical.h"

#include <arrow/array.h>

namespace ebro {
namespace {

template <typename From, typename To>
ArrayPtr MapIntegers(const arrow::Array& values) {
  const auto* from = values.data()->GetValues<uint8_t>(1, values.offset() * sizeof(From));
  ByteBuffer converted;
  To* to = converted.Extend<To>(values.length());
  for (int64_t i = 0; i < values.length(); ++i)
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number.
    to[i] = static_cast<To>(Load<From>(from + (i * sizeof(From))));
  return std::make_shared<typename arrow::CTypeTraits<To>::ArrayType>(values.length(),
                                                                      converted.Finish());
}

}  // namespace

ArrayPtr ToPhysical(const ArrayPtr& values, const parquet::ColumnDescriptor& column) {
  using arrow::Type;
  if (values->type_id() == Type::INT8) return MapIntegers<int8_t, int32_t>(*values);
  if (values->type_id() == Type::INT16) return MapIntegers<int16_t, int32_t>(*values);
  if (values->type_id() != Type::DECIMAL128) return values;
  if (column.physical_type() == parquet::Type::INT32)
    return MapIntegers<__int128, int32_t>(*values);
  if (column.physical_type() == parquet::Type::INT64)
    return MapIntegers<__int128, int64_t>(*values);
  return values;
}

}  // namespace ebro
