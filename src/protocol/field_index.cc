#include "protocol/field_index.h"

#include <arrow/type.h>

#include "base/value_text.h"

namespace ebro {

FieldIndex::FieldIndex(const arrow::FieldVector& fields, const NameOf& name_of) {
  for (const FieldPtr& field : fields) Add(name_of ? name_of(*field) : field->name());
}

void FieldIndex::Add(std::string name) {
  folded_.try_emplace(FoldCase(name), size_);
  exact_.try_emplace(std::move(name), size_++);
}

std::optional<int> FieldIndex::Find(const std::string& name) const {
  if (const auto exact = FindExactly(name)) return exact;
  const auto found = folded_.find(FoldCase(name));
  return found != folded_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<int> FieldIndex::FindExactly(const std::string& name) const {
  const auto found = exact_.find(name);
  return found != exact_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace ebro
