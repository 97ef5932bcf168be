#include "insight/row_checks.h"

#include <arrow/api.h>

#include "base/json_writer.h"
#include "protocol/schema.h"
#include "scan/morsel_stream.h"
#include "sort/ordered_bytes.h"

namespace ebro {
namespace {

void CollectLeaves(const arrow::FieldVector& fields, ColumnPath& path,
                   std::vector<ColumnPath>& leaves) {
  path.push_back(0);
  for (const FieldPtr& field : fields) {
    if (IsStruct(*field->type())) CollectLeaves(field->type()->fields(), path, leaves);
    if (!is_nested(field->type()->id())) leaves.push_back(path);
    ++path.back();
  }
  path.pop_back();
}

Result<std::shared_ptr<KeyArray>> KeysOf(const ArrayPtr& values) {
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum canonical, Canonical(values));
  return OrderedBytes({canonical.make_array()}, values->length());
}

bool IsNan(const arrow::Array& values, int64_t row) {
  if (values.type_id() == arrow::Type::FLOAT)
    return std::isnan(As<arrow::FloatArray>(values).Value(row));
  return values.type_id() == arrow::Type::DOUBLE &&
         std::isnan(As<arrow::DoubleArray>(values).Value(row));
}

/// What the log says of one column in one file, and what its rows have shown so far.
struct ColumnCheck {
  Status Take(const ArrayPtr& values) {
    nulls += values->null_count();
    const RowList set = ValidRows(*values);
    if (!fault.empty() || set.empty()) return Status::OK();
    if (!bounds.may_be_set[0]) fault = "it has values, and the log says that all are null";
    if (!bounds.min) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto keys, KeysOf(values));
    for (const bool is_max : {false, true}) {
      const ArrayPtr& bound = is_max ? bounds.max : bounds.min;
      if (bound->IsNull(0) || IsNan(*bound, 0)) continue;
      ARROW_ASSIGN_OR_RAISE(const auto limit, KeysOf(bound));
      const auto beyond = std::ranges::find_if(set, [&, end = limit->GetView(0)](uint32_t row) {
        return (is_max ? keys->GetView(row) > end : keys->GetView(row) < end) &&
               !IsNan(*values, row);
      });
      if (beyond == set.end()) continue;
      fault = fmt::format("it has the value {}, which is {} that the log gives",
                          PlainText(*values, *beyond),
                          is_max ? "above the maximum" : "below the minimum");
    }
    return Status::OK();
  }

  ColumnPath path;
  Bounds bounds;
  int64_t nulls = 0;
  std::string fault;
};

}  // namespace

Status CheckRowsOf(const Context& context, const Snapshot& snapshot, const DataFile& file,
                   Problems& problems) {
  const TableDefinition& table = *snapshot.table();
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, ScanPlan::Of(snapshot.location(), snapshot.table(), {file}));
  ARROW_RETURN_NOT_OK(plan.Select(std::nullopt));
  std::vector<ColumnPath> leaves;
  ColumnPath root;
  CollectLeaves(table.schema->fields(), root, leaves);
  std::vector<ColumnCheck> checks;
  for (const ColumnPath& path : leaves) {
    ARROW_ASSIGN_OR_RAISE(Bounds bounds, BoundsOfFiles(table, plan.files[0], path));
    checks.push_back({path, std::move(bounds)});
  }
  ARROW_RETURN_NOT_OK(MorselStream(context, {&plan, 1}).ForEach([&](Morsel morsel) {
    return morsel.ReadAll(context, [&](const BatchPtr& batch) -> Status {
      if (const Status valid = batch->ValidateFull(); !valid.ok())
        return MakeError(ErrorCode::kCorruptTable, valid.message());
      ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector columns, ValuesAt(*batch, leaves));
      return context.ForEach(checks.size(), SizeOf(*batch),
                             [&](size_t i) { return checks[i].Take(columns[i]); });
    });
  }));

  const Json stats = Json::Parse(file.stats.value_or("{}")).ValueOr(Json());
  for (ColumnCheck& check : checks) {
    const Json* logged = &stats["nullCount"];
    for (const std::string& name : table.PhysicalNames(check.path)) logged = &(*logged)[name];
    // With a deletion vector, the count may be of the masked rows too.
    const int64_t count = logged->integer().value_or(check.nulls);
    if (check.fault.empty() && !table.IsPartitionColumn(check.path[0]) &&
        (count < check.nulls || count > check.nulls + file.masked_rows()))
      check.fault = fmt::format("it has {} nulls, and the log says {}", check.nulls, count);
    if (!check.fault.empty())
      problems.Add("statistics", file.path, "column '{}': {}", table.NameOf(check.path),
                   check.fault);
  }
  return Status::OK();
}

}  // namespace ebro
