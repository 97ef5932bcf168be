#include "protocol/compatibility.h"

#include <algorithm>

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "protocol/schema.h"

namespace ebro {
namespace {

struct Comparison {
  bool Fits(const arrow::Field& old, const arrow::Field& now) const {
    const arrow::DataType& type = *old.type();
    if (renames == Renames::kRefused && old.name() != now.name()) return false;
    if (type.id() == arrow::Type::NA || type.Equals(now.type(), /*check_metadata=*/true))
      return true;
    const arrow::FieldVector children = ChildrenOf(*now.type());
    if (!is_nested(type.id())) return !MetadataOf(now, kTypeChangesKey).is_null();
    const FieldIndex in_table = table.ByPhysicalName(children);
    return type.id() == now.type()->id() &&
           std::ranges::all_of(ChildrenOf(type), [&](const FieldPtr& part) {
             const auto same = in_table.FindExactly(then.PhysicalName(*part));
             // The widening of an element, key or value is recorded in the field around it.
             return same &&
                    Fits(*part, IsStruct(type) ? *children[*same]
                                               : *children[*same]->WithMetadata(now.metadata()));
           });
  }

  const TableDefinition& then;
  const TableDefinition& table;
  Renames renames;
};

}  // namespace

bool ReadsAs(const TableDefinition& then, const TableDefinition& table, Renames renames) {
  return then.PhysicalPartitioning() == table.PhysicalPartitioning() &&
         Comparison{then, table, renames}.Fits(
             arrow::Field("", arrow::struct_(then.schema->fields())),
             arrow::Field("", arrow::struct_(table.schema->fields())));
}

}  // namespace ebro
