#include "features/type_widening.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/json_writer.h"
#include "protocol/features.h"
#include "protocol/schema.h"

namespace ebro {

bool CanWiden(const TableDefinition& table, const arrow::DataType& from,
              const arrow::DataType& to) {
  using arrow::Type;
  const bool for_iceberg =
      Supports(table.protocol, "icebergCompatV1") || Supports(table.protocol, "icebergCompatV2");
  if (is_integer(from.id()) && is_integer(to.id())) return from.bit_width() < to.bit_width();
  if (to.id() == Type::DOUBLE)
    return from.id() == Type::FLOAT ||
           (!for_iceberg && is_integer(from.id()) && from.bit_width() < 64);
  if (from.id() == Type::DATE32) return !for_iceberg && to.Equals(TimestampNtzType());
  if (to.id() != Type::DECIMAL128) return false;
  const auto& wide = As<arrow::DecimalType>(to);
  if (is_integer(from.id()))
    return !for_iceberg && wide.precision() - wide.scale() >= (from.id() == Type::INT64 ? 20 : 10);
  if (from.id() != Type::DECIMAL128) return false;
  const int more_digits = wide.precision() - As<arrow::DecimalType>(from).precision();
  const int more_scale = wide.scale() - As<arrow::DecimalType>(from).scale();
  return more_digits > 0 && more_digits >= more_scale && more_scale >= 0 &&
         (!for_iceberg || more_scale == 0);
}

FieldPtr RecordTypeChange(const FieldPtr& field, const std::string& path,
                          const arrow::DataType& from, const arrow::DataType& to) {
  JsonWriter json;
  json.BeginArray();
  const Json earlier = MetadataOf(*field, kTypeChangesKey);
  for (const Json& change : earlier.children()) json.Raw(change.Serialize());
  json.BeginObject().Key("fromType").Raw(SerializeType(from)).Key("toType").Raw(SerializeType(to));
  if (!path.empty()) json.Field("fieldPath", path);
  return WithMetadata(field, kTypeChangesKey, json.EndObject().EndArray().Finish());
}

}  // namespace ebro
