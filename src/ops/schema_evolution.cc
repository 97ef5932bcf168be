#include "ops/schema_evolution.h"

#include <arrow/type.h>
#include <fmt/ranges.h>

#include "base/value_text.h"
#include "features/stored_sql.h"
#include "features/type_widening.h"
#include "protocol/features.h"
#include "protocol/field_index.h"
#include "protocol/properties.h"
#include "protocol/schema.h"
#include "scan/file_pruning.h"

namespace ebro {
namespace {

using arrow::Type;

/// A new column has no value in old rows, so nothing may be required of it or computed for it.
FieldPtr AsAddition(const FieldPtr& column) {
  return MapFields(column, [](const FieldPtr& field) {
    const Json comment = MetadataOf(*field, "comment");
    return comment.is_null()
               ? field->RemoveMetadata()
               : WithMetadata(field->RemoveMetadata(), "comment", comment.Serialize());
  });
}

class Merger {
 public:
  explicit Merger(const TableDefinition& table)
      : table_(table), widens_(IsActive(table, "typeWidening")) {}

  /// Whether the last field that was merged had something widened.
  bool TakeWidened() { return std::exchange(widened_, false); }

  FieldPtr MergeField(const FieldPtr& field, const arrow::Field& incoming) {
    FieldPtr owner = field;
    const TypePtr type = MergeType(field, incoming.type(), "", owner);
    return owner->WithType(type);
  }

  /// `on_merged` is told the position of each field that both have.
  template <typename OnMerged>
  arrow::FieldVector MergeFields(arrow::FieldVector fields, const arrow::FieldVector& incoming,
                                 OnMerged on_merged) {
    const FieldIndex known(fields);
    for (const FieldPtr& other : incoming) {
      if (const auto index = known.Find(other->name())) {
        fields[*index] = MergeField(fields[*index], *other);
        on_merged(*index);
      } else {
        fields.push_back(AsAddition(other));
      }
    }
    return fields;
  }

 private:
  /// `owner` is the nearest struct field, and `path` leads from it to `field`.
  TypePtr MergeType(const FieldPtr& field, const TypePtr& incoming, const std::string& path,
                    FieldPtr& owner) {
    const TypePtr& type = field->type();
    if (type->id() == Type::NA) return AsAddition(field->WithType(incoming))->type();
    if (widens_ && CanWiden(table_, *type, *incoming)) {
      owner = RecordTypeChange(owner, path, *type, *incoming);
      widened_ = true;
      return incoming;
    }
    if (type->id() != incoming->id() || IsVariant(*type) || IsVariant(*incoming)) return type;
    if (type->id() == Type::STRUCT)
      return arrow::struct_(MergeFields(type->fields(), incoming->fields(), +[](int) {}));
    arrow::FieldVector children = ChildrenOf(*type);
    for (size_t i = 0; i < children.size(); ++i) {
      const std::string inner = (path.empty() ? "" : path + ".") + children[i]->name();
      children[i] = children[i]->WithType(
          MergeType(children[i], ChildrenOf(*incoming)[i]->type(), inner, owner));
    }
    return WithChildren(field, children)->type();
  }

  const TableDefinition& table_;
  bool widens_;
  bool widened_ = false;
};

/// Empty without column mapping.
std::string MappedName(const arrow::Field& field) {
  return MetadataOf(field, kPhysicalNameKey).string().value_or("");
}

void Compare(const arrow::FieldVector& before, const arrow::FieldVector& after,
             const std::string& prefix, std::vector<std::string>& lines) {
  // Fields are told by their physical names if the two sides share any, and else by their names.
  const FieldIndex mapped(after, MappedName);
  const bool by_mapping = std::ranges::any_of(before, [&](const FieldPtr& it) {
    return !MappedName(*it).empty() && mapped.FindExactly(MappedName(*it));
  });
  const FieldIndex in_before(before, by_mapping ? MappedName : nullptr);
  const FieldIndex in_after = by_mapping ? mapped : FieldIndex(after);
  const auto find_same = [&](const FieldIndex& others, const arrow::Field& field) {
    if (!by_mapping) return others.Find(field.name());
    return MappedName(field).empty() ? std::nullopt : others.FindExactly(MappedName(field));
  };
  for (const FieldPtr& field : before) {
    if (!find_same(in_after, *field))
      lines.push_back(fmt::format("drop {}{}", prefix, field->name()));
  }
  for (const FieldPtr& field : after) {
    const std::string name = prefix + field->name();
    const auto index = find_same(in_before, *field);
    if (!index) {
      lines.push_back(fmt::format("add {} {}", name, TypeName(*field->type())));
      continue;
    }
    const arrow::Field& old = *before[*index];
    if (FoldCase(old.name()) != FoldCase(field->name()))
      lines.push_back(fmt::format("rename {}{} to {}", prefix, old.name(), field->name()));
    if (old.nullable() != field->nullable())
      lines.push_back(fmt::format("make {} {}", name, old.nullable() ? "NOT NULL" : "nullable"));
    if (old.type()->id() == field->type()->id() && !ChildrenOf(*old.type()).empty() &&
        !IsVariant(*field->type())) {
      Compare(ChildrenOf(*old.type()), ChildrenOf(*field->type()), name + ".", lines);
    } else if (TypeName(*old.type()) != TypeName(*field->type())) {
      lines.push_back(fmt::format("change {} from {} to {}", name, TypeName(*old.type()),
                                  TypeName(*field->type())));
    }
  }
}

}  // namespace

Result<arrow::FieldVector> MergeColumns(const Context& context, const TableDefinition& table,
                                        const arrow::FieldVector& incoming) {
  Merger merger(table);
  Status status;
  arrow::FieldVector columns =
      merger.MergeFields(table.schema->fields(), incoming, [&](int column) {
        if (merger.TakeWidened()) status &= CheckMayWiden(context, table, column);
      });
  ARROW_RETURN_NOT_OK(status);
  return columns;
}

Status CheckMayWiden(const Context& context, const TableDefinition& table, int column) {
  const arrow::Field& field = *table.schema->field(column);
  const auto refuse = [&](std::string_view why) {
    return Error(ErrorCode::kSchemaMismatch, "'{}' cannot be widened, because {}", field.name(),
                 why);
  };
  if (table.IsPartitionColumn(column) && field.type()->id() == Type::FLOAT)
    return refuse("its partition values would be read as other numbers");
  if (!MetadataOf(field, kGenerationKey).is_null()) return refuse("it is generated");
  const auto check = [&](const std::string& sql, const TypePtr& type,
                         const std::string& what) -> Status {
    ARROW_ASSIGN_OR_RAISE(const Bound bound, BindStored(context, table, sql, what, type));
    return TopLevelColumnsOf(bound).contains(column) ? refuse(what + " depends on it")
                                                     : Status::OK();
  };
  for (const FieldPtr& other : table.schema->fields()) {
    if (const auto sql = MetadataOf(*other, kGenerationKey).string())
      ARROW_RETURN_NOT_OK(
          check(*sql, other->type(), "the generated column '" + other->name() + "'"));
  }
  for (const auto& [key, sql] : table.properties()) {
    if (key.starts_with(property::kConstraintPrefix)) ARROW_RETURN_NOT_OK(check(sql, nullptr, key));
  }
  return Status::OK();
}

std::vector<std::string> DescribeSchemaChanges(const TableDefinition* before,
                                               const TableDefinition& after) {
  std::vector<std::string> lines;
  if (before == &after) return lines;
  Compare(before != nullptr ? before->schema->fields() : arrow::FieldVector(),
          after.schema->fields(), "", lines);
  const auto& partitioning = after.metadata.partition_columns;
  if (before != nullptr ? before->metadata.partition_columns != partitioning
                        : !partitioning.empty()) {
    lines.push_back(fmt::format("partition by [{}]", fmt::join(partitioning, ", ")));
  }
  if (before != nullptr ? before->clustering != after.clustering &&
                              before->ClusteringNames() != after.ClusteringNames()
                        : !after.clustering.empty())
    lines.push_back(fmt::format("cluster by [{}]", fmt::join(after.ClusteringNames(), ", ")));
  return lines;
}

}  // namespace ebro
