#include "stream/key_identity.h"

#include <algorithm>

#include <absl/strings/strip.h>
#include <arrow/type.h>

#include "base/json_writer.h"
#include "features/type_widening.h"
#include "protocol/schema.h"
#include "txn/state_files.h"

namespace ebro {
namespace {

std::vector<std::vector<std::string>> Describe(const TableDefinition& table,
                                               const std::vector<int>& columns) {
  std::vector<std::vector<std::string>> described;
  for (const int column : columns) {
    const arrow::Field& field = *table.schema->field(column);
    described.push_back({field.name(), table.PhysicalName(field), TypeName(*field.type())});
  }
  return described;
}

/// The table's columns for some described ones, if it has them all in the same or a wider type.
std::vector<int> Recognise(const TableDefinition& table, const Json& described) {
  const arrow::FieldVector& fields = table.schema->fields();
  std::vector<int> columns;
  for (const Json& column : described.children()) {
    const std::vector<std::string> parts = column.strings();
    if (parts.size() != 3) return {};
    const auto same = std::ranges::find(
        fields, parts[1], [&](const FieldPtr& it) { return table.PhysicalName(*it); });
    const auto found = same != fields.end() ? static_cast<int>(same - fields.begin())
                                            : FindField(fields, parts[0]);
    if (!found) return {};
    const arrow::DataType& type = *fields[*found]->type();
    const TypePtr stored = ParseFlatType(parts[2]);
    if (parts[2] != TypeName(type) && !(stored && CanWiden(table, *stored, type))) return {};
    columns.push_back(*found);
  }
  return columns;
}

}  // namespace

KeyIdentity KeyIdentity::Of(const Snapshot& base, const TableDefinition& table,
                            std::vector<int> keys, const std::vector<int>& sequence) {
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  KeyIdentity identity{std::move(keys)};
  for (const auto& [state, file] : StateFilesOf(base.actions())) {
    std::string_view name = state;
    if (file == kNoStateFile || !absl::ConsumePrefix(&name, "deleted.") ||
        !absl::ConsumeSuffix(&name, ".0"))
      continue;
    const Json stored = Json::Parse(name).ValueOr(Json());
    if (stored.children().size() != 2) continue;
    std::vector<int> known = Recognise(table, stored.children()[0]);
    if (!known.empty() && !std::ranges::is_permutation(known, identity.keys)) continue;
    if (known.empty() || Recognise(table, stored.children()[1]) != sequence) {
      identity.doubtful_names.emplace_back(name);
      continue;
    }
    identity.keys = std::move(known);
    identity.stored_name = name;
    identity.doubtful_names.clear();
    break;
  }
  identity.name = JsonText(std::vector{Describe(table, identity.keys), Describe(table, sequence)});
  if (identity.stored_name.empty()) identity.stored_name = identity.name;
  return identity;
}

std::string DeletedKeysState(std::string_view name, size_t level) {
  return fmt::format("deleted.{}.{}", name, level);
}

}  // namespace ebro
