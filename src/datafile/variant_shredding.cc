#include "datafile/variant_shredding.h"

#include <map>

#include <arrow/api.h>

#include "base/variant.h"
#include "base/variant_encoding.h"

// See VariantShredding.md in apache/parquet-format.
namespace ebro {
namespace {

using namespace variant;  // NOLINT(google-build-using-namespace)
using arrow::Type;

std::optional<PrimitiveType> FixedTypeOf(const arrow::DataType& type) {
  static const std::map<Type::type, PrimitiveType> plain = {
      {Type::INT8, kInt8},   {Type::INT16, kInt16},   {Type::INT32, kInt32}, {Type::INT64, kInt64},
      {Type::FLOAT, kFloat}, {Type::DOUBLE, kDouble}, {Type::DATE32, kDate}};
  if (plain.contains(type.id())) return plain.at(type.id());
  if (type.Equals(arrow::time64(arrow::TimeUnit::MICRO))) return kTime;
  if (type.Equals(arrow::fixed_size_binary(16))) return kUuid;
  if (type.id() != Type::TIMESTAMP) return std::nullopt;
  const auto& timestamp = As<arrow::TimestampType>(type);
  const bool zoned = !timestamp.timezone().empty();
  if (timestamp.unit() == arrow::TimeUnit::MICRO) return zoned ? kTimestamp : kTimestampNtz;
  if (timestamp.unit() == arrow::TimeUnit::NANO)
    return zoned ? kTimestampNanos : kTimestampNtzNanos;
  return std::nullopt;
}

bool IsShreddable(const arrow::DataType& type) {
  const Type::type id = type.id();
  return id == Type::STRUCT || id == Type::LIST || id == Type::BOOL || id == Type::DECIMAL128 ||
         is_binary_like(id) || FixedTypeOf(type);
}

void AppendPrimitive(const arrow::Array& values, int64_t row, std::string& out) {
  const arrow::DataType& type = *values.type();
  const auto slot = [&] {
    return values.data()->GetValues<char>(1, (values.offset() + row) * type.byte_width());
  };
  if (const auto fixed = FixedTypeOf(type)) {
    out.append(1, Header(kPrimitive, *fixed)).append(slot(), type.byte_width());
  } else if (type.id() == Type::BOOL) {
    out += Header(kPrimitive, As<arrow::BooleanArray>(values).Value(row) ? kTrue : kFalse);
  } else if (type.id() == Type::DECIMAL128) {
    const auto& decimal = As<arrow::DecimalType>(type);
    AppendDecimal(slot(), decimal.precision(), decimal.scale(), out);
  } else {
    AppendBytes(type.id() == Type::STRING ? kString : kBinary,
                As<arrow::BinaryArray>(values).GetView(row), out);
  }
}

/// One level of shredding: a group of `value` and `typed_value`.
class Shredded {
 public:
  static Result<Shredded> Make(const ArrayPtr& group) {
    if (group->type_id() != Type::STRUCT) return Invalid("a shredded field is not a group");
    Shredded level;
    level.group_ = group;
    level.value_ = As<arrow::StructArray>(*group).GetFieldByName("value");
    level.typed_ = As<arrow::StructArray>(*group).GetFieldByName("typed_value");
    if (level.value_ && level.value_->type_id() != Type::BINARY)
      return Invalid("its value is not binary");
    if (level.typed_ && !IsShreddable(*level.typed_->type())) {
      return Invalid(
          fmt::format("a value cannot be shredded as {}", level.typed_->type()->ToString()));
    }
    arrow::ArrayVector children;
    if (level.typed_ && level.typed_->type_id() == Type::STRUCT)
      children = As<arrow::StructArray>(*level.typed_).fields();
    if (level.typed_ && level.typed_->type_id() == Type::LIST)
      children = {As<arrow::ListArray>(*level.typed_).values()};
    for (const ArrayPtr& child : children) {
      ARROW_ASSIGN_OR_RAISE(level.children_.emplace_back(), Make(child));
    }
    return level;
  }

  bool IsMissing(int64_t row) const {
    return group_->IsNull(row) || (!Has(value_, row) && !Has(typed_, row));
  }

  /// Appends the encoded value; a missing one is null.
  Status Append(int64_t row, const Names& names, std::string& out) const {
    if (IsMissing(row)) {
      out += Header(kPrimitive, kNull);
      return Status::OK();
    }
    if (!Has(typed_, row)) {
      out += Unshredded(row);
      return Status::OK();
    }
    if (typed_->type_id() == Type::STRUCT) return AppendFields(row, names, out);
    if (Has(value_, row)) return Invalid("it has both value and typed_value");
    if (typed_->type_id() == Type::LIST) return AppendElements(row, names, out);
    AppendPrimitive(*typed_, row, out);
    return Status::OK();
  }

 private:
  static bool Has(const ArrayPtr& column, int64_t row) { return column && column->IsValid(row); }
  Text Unshredded(int64_t row) const { return As<arrow::BinaryArray>(*value_).GetView(row); }

  Status AppendElements(int64_t row, const Names& names, std::string& out) const {
    const auto& lists = As<arrow::ListArray>(*typed_);
    std::vector<std::string> elements;
    for (int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
      ARROW_RETURN_NOT_OK(children_[0].Append(i, names, elements.emplace_back()));
    }
    AppendArray(elements, out);
    return Status::OK();
  }

  Status AppendFields(int64_t row, const Names& names, std::string& out) const {
    Members members;
    if (Has(value_, row)) {
      const Text rest = Unshredded(row);
      if (rest.empty() || (rest[0] & 3) != kObject)
        return Invalid("it has shredded fields but is not an object");
      ARROW_ASSIGN_OR_RAISE(const std::vector<Item> items, ItemsOf(rest, names));
      for (const Item& item : items)
        members[names.by_id[item.id]] = {item.id, std::string(item.value)};
    }
    for (int i = 0; i < std::ssize(children_); ++i) {
      const std::string& name = typed_->type()->field(i)->name();
      members.erase(name);
      if (children_[i].IsMissing(row)) continue;
      const auto id = names.ids.find(name);
      if (id == names.ids.end())
        return Invalid(fmt::format("its metadata lacks the name '{}'", name));
      members[name].first = id->second;
      ARROW_RETURN_NOT_OK(children_[i].Append(row, names, members[name].second));
    }
    AppendObject(members, out);
    return Status::OK();
  }

  ArrayPtr group_;
  ArrayPtr value_;
  ArrayPtr typed_;
  std::vector<Shredded> children_;
};

Result<ArrayPtr> EncodeValues(const arrow::StructArray& stored,
                              const arrow::BinaryArray& metadata) {
  ARROW_ASSIGN_OR_RAISE(const Shredded root, Shredded::Make(arrow::MakeArray(stored.data())));
  arrow::BinaryBuilder values;
  Names names;
  std::string value;
  for (int64_t row = 0; row < stored.length(); ++row) {
    value.clear();
    if (stored.IsValid(row)) {
      ARROW_RETURN_NOT_OK(names.Load(metadata.GetView(row)));
      ARROW_RETURN_NOT_OK(root.Append(row, names, value));
    }
    ARROW_RETURN_NOT_OK(values.Append(value));
  }
  return values.Finish();
}

}  // namespace

Result<ArrayPtr> ReassembleVariants(const arrow::StructArray& stored) {
  const ArrayPtr metadata = stored.GetFieldByName("metadata");
  if (!metadata || metadata->type_id() != Type::BINARY) return Invalid("it has no metadata");
  ArrayPtr value = stored.GetFieldByName("value");
  const bool plain = value && value->type_id() == Type::BINARY &&
                     !stored.GetFieldByName("typed_value") &&
                     value->null_count() <= stored.null_count();
  if (!plain) {
    ARROW_ASSIGN_OR_RAISE(value, EncodeValues(stored, As<arrow::BinaryArray>(*metadata)));
  }
  return WithChildren(stored, VariantType(), {metadata, value});
}

}  // namespace ebro
