#include "ops/alter_columns.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/json_writer.h"
#include "features/stored_sql.h"
#include "features/type_widening.h"
#include "ops/schema_evolution.h"
#include "protocol/arrow_types.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using Names = std::vector<std::string>;

/// The place in a draft's schema that a column's name leads to, as the fields around it.
class Place {
 public:
  /// The last name need not exist.
  static Result<Place> Find(Draft& draft, const std::string& column) {
    Place place(draft, ParsePath(column, draft.columns));
    place.siblings = draft.columns;
    for (const std::string& name : std::span(place.names_).first(place.names_.size() - 1)) {
      ARROW_ASSIGN_OR_RAISE(const int index, RequireColumn(arrow::Schema(place.siblings), name,
                                                           ErrorCode::kInvalidArgument));
      const auto& [fields, position] = place.outer_.emplace_back(place.siblings, index);
      place.siblings = ChildrenOf(*fields[position]->type());
    }
    return place;
  }

  static Result<Place> Existing(Draft& draft, const std::string& column) {
    ARROW_ASSIGN_OR_RAISE(Place place, Find(draft, column));
    ARROW_ASSIGN_OR_RAISE(place.index, RequireColumn(arrow::Schema(place.siblings), place.name(),
                                                     ErrorCode::kInvalidArgument));
    return place;
  }

  /// An existing column or struct field.
  static Result<Place> Member(Draft& draft, const std::string& column) {
    ARROW_ASSIGN_OR_RAISE(Place place, Existing(draft, column));
    if (place.in_struct()) return place;
    return Error(ErrorCode::kInvalidArgument,
                 "'{}' is part of an array or map, not a column or field", column);
  }

  const std::string& name() const { return names_.back(); }
  bool is_top_level() const { return outer_.empty(); }
  bool in_struct() const { return is_top_level() || IsStruct(*Outer(outer_.size() - 1)->type()); }
  const std::string& column_name() const { return names_.front(); }
  FieldPtr& field() { return siblings[index]; }

  /// The SQL name of the struct around it, or of itself; unset within an array or map.
  std::optional<std::string> SqlName(bool of_parent) const {
    std::string sql;
    for (size_t depth = 0; depth < outer_.size(); ++depth) {
      if (!IsStruct(*Outer(depth)->type())) return std::nullopt;
      sql += (depth > 0 ? "." : "") + QuoteName(names_[depth]);
    }
    return of_parent ? sql : sql + (sql.empty() ? "" : ".") + QuoteName(name());
  }

  /// Notes a change of this place's type on the nearest struct field.
  void RecordTypeChange(const arrow::DataType& from, const arrow::DataType& to) {
    FieldPtr* owner = &field();
    std::string path;
    for (size_t depth = outer_.size(); depth > 0 && !IsStruct(*Outer(depth - 1)->type()); --depth) {
      path.insert(0, (*owner)->name() + (path.empty() ? "" : "."));
      owner = &outer_[depth - 1].first[outer_[depth - 1].second];
    }
    *owner = ebro::RecordTypeChange(*owner, path, from, to);
  }

  /// Puts the changed `siblings` into the draft.
  Status Save() {
    for (; !outer_.empty(); outer_.pop_back()) {
      auto& [fields, position] = outer_.back();
      fields[position] = WithChildren(fields[position], siblings);
      siblings = fields;
    }
    draft_->columns = siblings;
    return Status::OK();
  }

  arrow::FieldVector siblings;
  int index = 0;

 private:
  Place(Draft& draft, Names names) : draft_(&draft), names_(std::move(names)) {}
  const FieldPtr& Outer(size_t depth) const { return outer_[depth].first[outer_[depth].second]; }

  Draft* draft_;
  Names names_;
  std::vector<std::pair<arrow::FieldVector, int>> outer_;
};

std::optional<std::string> AsJson(const std::optional<std::string>& text) {
  return text ? std::optional(JsonText(*text)) : std::nullopt;
}

Status RequireMapping(const TableDefinition& table, std::string_view verb) {
  if (table.mapping != ColumnMapping::kNone) return Status::OK();
  return Error(ErrorCode::kUnsupportedFeature,
               "to {} a column, first set the property {} to 'name'; older readers cannot read the "
               "table after that",
               verb, property::kColumnMapping);
}

Result<TypePtr> GivenType(const TypePtr& type, const std::string& column) {
  if (!type) return Error(ErrorCode::kInvalidArgument, "'{}' needs a type", column);
  return ToDeltaType(type, column);
}

}  // namespace

Status Apply(const alter::AddColumn& change, Draft& draft) {
  ARROW_ASSIGN_OR_RAISE(Place place, Place::Find(draft, change.column));
  if (!place.in_struct())
    return Error(ErrorCode::kInvalidArgument, "'{}' would not be within a struct", change.column);
  if (FindField(place.siblings, place.name()))
    return Error(ErrorCode::kInvalidArgument, "the column '{}' exists", change.column);
  ARROW_ASSIGN_OR_RAISE(TypePtr type, GivenType(change.type, change.column));
  place.siblings.push_back(
      WithMetadata(arrow::field(place.name(), std::move(type)), "comment", AsJson(change.comment)));
  return place.Save();
}

Status Apply(const alter::RenameColumn& change, const TableDefinition& table, Draft& draft) {
  ARROW_RETURN_NOT_OK(RequireMapping(table, "rename"));
  ARROW_ASSIGN_OR_RAISE(Place place, Place::Member(draft, change.column));
  if (place.is_top_level())
    std::ranges::replace(draft.metadata.partition_columns, place.field()->name(), change.new_name);
  place.field() = place.field()->WithName(change.new_name);
  return place.Save();
}

Status Apply(const alter::DropColumn& change, const TableDefinition& table, Draft& draft) {
  ARROW_RETURN_NOT_OK(RequireMapping(table, "drop"));
  ARROW_ASSIGN_OR_RAISE(Place place, Place::Member(draft, change.column));
  const bool partitions =
      place.is_top_level() &&
      std::ranges::contains(draft.metadata.partition_columns, place.field()->name());
  if (partitions || place.siblings.size() == 1) {
    return Error(ErrorCode::kInvalidArgument, "'{}' cannot be dropped, as it is {}", change.column,
                 partitions ? "a partition column" : "the only one");
  }
  place.siblings.erase(place.siblings.begin() + place.index);
  return place.Save();
}

Status Apply(const alter::MoveColumn& change, Draft& draft) {
  ARROW_ASSIGN_OR_RAISE(Place place, Place::Member(draft, change.column));
  const FieldPtr moved = place.field();
  std::erase(place.siblings, moved);
  ARROW_ASSIGN_OR_RAISE(const int before,
                        change.after ? RequireColumn(arrow::Schema(place.siblings), *change.after,
                                                     ErrorCode::kInvalidArgument)
                                     : -1);
  place.siblings.insert(place.siblings.begin() + (before + 1), moved);
  return place.Save();
}

Status Apply(const alter::WidenColumn& change, const Context& context, const TableDefinition& table,
             Draft& draft) {
  ARROW_ASSIGN_OR_RAISE(Place place, Place::Existing(draft, change.column));
  ARROW_ASSIGN_OR_RAISE(const TypePtr to, GivenType(change.type, change.column));
  const TypePtr from = place.field()->type();
  if (from->id() != arrow::Type::NA && !from->Equals(to)) {
    if (!CanWiden(table, *from, *to)) {
      const int scale = is_decimal(*to) ? As<arrow::DecimalType>(*to).scale() : 38;
      const TypePtr widest = arrow::decimal128(38, scale);
      return Error(
          ErrorCode::kSchemaMismatch,
          "'{}' cannot be widened from {} to {}; {}overwrite the table with the new schema",
          change.column, TypeName(*from), TypeName(*to),
          CanWiden(table, *from, *widest)
              ? fmt::format("take more digits, as in {}, or ", TypeName(*widest))
              : "");
    }
    if (!IsActive(table, "typeWidening")) {
      return Error(ErrorCode::kUnsupportedFeature,
                   "to widen a column, first set the property {} to true; older readers cannot "
                   "read the table after that",
                   property::kTypeWidening);
    }
    ARROW_RETURN_NOT_OK(CheckMayWiden(
        context, table, FindField(table.schema->fields(), place.column_name()).value_or(0)));
    place.RecordTypeChange(*from, *to);
  }
  place.field() = place.field()->WithType(to);
  return place.Save();
}

Status Apply(const alter::SetComment& change, Draft& draft) {
  ARROW_ASSIGN_OR_RAISE(Place place, Place::Member(draft, change.column));
  place.field() = WithMetadata(place.field(), "comment", AsJson(change.comment));
  return place.Save();
}

Status Apply(const alter::SetDefault& change, Draft& draft) {
  ARROW_ASSIGN_OR_RAISE(Place place, Place::Member(draft, change.column));
  if (!MetadataOf(*place.field(), kGenerationKey).is_null())
    return Error(ErrorCode::kInvalidArgument, "'{}' is generated, so it has no default",
                 change.column);
  place.field() = WithMetadata(place.field(), kDefaultKey, AsJson(change.sql));
  return place.Save();
}

Result<std::string> Apply(const alter::SetNullable& change, Draft& draft) {
  ARROW_ASSIGN_OR_RAISE(Place place, Place::Member(draft, change.column));
  std::string rule;
  if (!change.nullable && place.field()->nullable()) {
    const auto name = place.SqlName(/*of_parent=*/false);
    if (!name)
      return Error(ErrorCode::kUnsupportedFeature,
                   "'{}' is within an array or map, where NOT NULL cannot be checked",
                   change.column);
    rule = *name + " IS NOT NULL";
    if (!place.is_top_level())
      rule += " OR " + place.SqlName(/*of_parent=*/true).value_or("") + " IS NULL";
  }
  place.field() = place.field()->WithNullable(change.nullable);
  ARROW_RETURN_NOT_OK(place.Save());
  return rule;
}

}  // namespace ebro
