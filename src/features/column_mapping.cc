#include "features/column_mapping.h"

#include <arrow/type.h>

#include "base/json_writer.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

class Assigner {
 public:
  Assigner(const Context& context, int64_t last_id, bool keeps_names, bool numbers_nested)
      : context_(context),
        last_id_(last_id),
        keeps_names_(keeps_names),
        numbers_nested_(numbers_nested) {}

  int64_t last_id() const { return last_id_; }

  void AssignAll(arrow::FieldVector& fields) {
    for (FieldPtr& field : fields) {
      if (MetadataOf(*field, kColumnIdKey).is_null()) {
        const std::string name = keeps_names_ ? field->name() : "col-" + context_.NewUuid();
        field = WithMetadata(WithMetadata(field, kColumnIdKey, std::to_string(++last_id_)),
                             kPhysicalNameKey, JsonText(name));
      }
      std::map<std::string, int64_t> nested_ids;
      const Json known = MetadataOf(*field, kNestedIdsKey);
      field = Descend(field, MetadataOf(*field, kPhysicalNameKey).text(), known, nested_ids);
      if (!nested_ids.empty()) field = WithMetadata(field, kNestedIdsKey, JsonText(nested_ids));
    }
  }

 private:
  FieldPtr Descend(const FieldPtr& field, const std::string& path, const Json& known,
                   std::map<std::string, int64_t>& nested_ids) {
    arrow::FieldVector children = ChildrenOf(*field->type());
    if (IsStruct(*field->type())) {
      AssignAll(children);
      return WithChildren(field, children);
    }
    for (FieldPtr& child : children) {
      const std::string inner = path + "." + child->name();
      if (numbers_nested_)
        nested_ids[inner] =
            known[inner].is_null() ? ++last_id_ : known[inner].integer().value_or(0);
      child = Descend(child, inner, known, nested_ids);
    }
    return WithChildren(field, children);
  }

  const Context& context_;
  int64_t last_id_;
  bool keeps_names_;
  bool numbers_nested_;
};

}  // namespace

Status AssignColumnMapping(const Context& context, const TableDefinition* kept,
                           arrow::FieldVector& columns, Properties& properties) {
  const std::string mode = ChoiceProperty(properties, property::kColumnMapping);
  const bool wanted = mode == "name" || mode == "id";
  const bool upgrades = kept != nullptr && kept->mapping == ColumnMapping::kNone && mode == "name";
  const std::string before =
      kept == nullptr ? mode : std::array{"none", "name", "id"}[static_cast<int>(kept->mapping)];
  if (!upgrades && before != mode && (wanted || before != "none") && kept != nullptr) {
    return Error(ErrorCode::kInvalidArgument,
                 "{} cannot change from {} to {}, as the data files would have to; only none to "
                 "name can, or replace the table",
                 property::kColumnMapping, before, wanted ? mode : "none");
  }
  if (!wanted) return Status::OK();
  int64_t last_id = IntegerProperty(properties, property::kMaxColumnId).value_or(0);
  AnyField(columns, [&](const arrow::Field& field) {
    last_id = std::max(last_id, MetadataOf(field, kColumnIdKey).integer().value_or(0));
    return false;
  });
  if (last_id > INT32_MAX - (1 << 20))
    return Error(ErrorCode::kCorruptTable, "the column id {} leaves no room for more", last_id);
  Assigner assigner(context, last_id, upgrades, BooleanProperty(properties, property::kIcebergV2));
  assigner.AssignAll(columns);
  properties[std::string(property::kMaxColumnId)] = std::to_string(assigner.last_id());
  return Status::OK();
}

}  // namespace ebro
