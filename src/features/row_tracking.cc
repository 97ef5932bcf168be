#include "features/row_tracking.h"

#include <algorithm>

#include <arrow/type.h>

#include "features/hooks.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"
#include "scan/scan_plan.h"

namespace ebro {
namespace {

constexpr std::string_view kFeature = "rowTracking";
constexpr const char* kMark = "rowIdHighWaterMark";

bool HasIds(const DataFile& file) { return file.base_row_id && file.default_row_commit_version; }

Status Restate(const Context& context, const Snapshot& base, ChangeSet& changes) {
  ARROW_ASSIGN_OR_RAISE(const auto state, base.Files(context, Detail::kAll));
  changes.adds = ListFiles(state->live);
  changes.data_change = false;
  changes.restates_files = true;
  return Status::OK();
}

}  // namespace

/// Gives fresh ids and the commit's version to each added file that lacks them.
Status StampRowIds(const Snapshot* base, const ChangeSet& changes, Stamp& stamp) {
  const auto& [protocol, metadata, transactions, domains] = stamp.actions;
  if (!Supports(protocol ? *protocol : base->table()->protocol, kFeature)) return Status::OK();
  const Properties& properties = metadata ? metadata->properties : base->table()->properties();
  if (BooleanProperty(properties, property::kRowTrackingSuspended)) return Status::OK();
  if (BooleanProperty(properties, property::kRowTracking))
    stamp.tags["delta.rowTracking.preserved"] = "true";

  ARROW_ASSIGN_OR_RAISE(const int64_t old_mark, HighestRowId(base));
  int64_t mark = old_mark;
  for (DataFile& file : stamp.adds.emplace(changes.adds)) {
    file.default_row_commit_version = file.default_row_commit_version.value_or(stamp.version);
    if (file.base_row_id) continue;
    const int64_t rows = file.CountRecords().value_or(-1);
    if (rows < 0 || mark >= INT64_MAX - rows)
      return Error(ErrorCode::kCorruptTable, "there are no row ids for the rows of {}", file.path);
    file.base_row_id = mark + 1;
    mark += rows;
  }
  if (mark > old_mark) {
    stamp.actions.domains[kRowTrackingDomain] = {
        kRowTrackingDomain, JsonWriter().BeginObject().Field(kMark, mark).EndObject().Finish()};
  }
  return Status::OK();
}

Result<int64_t> HighestRowId(const Snapshot* base) {
  if (base == nullptr || !base->actions().domains.contains(kRowTrackingDomain)) return -1;
  const std::string& text = base->actions().domains.at(kRowTrackingDomain).configuration;
  if (const auto mark = Json::Parse(text).ValueOr(Json())[kMark].integer()) return *mark;
  return Error(ErrorCode::kCorruptTable, "the domain {} lacks its {}", kRowTrackingDomain, kMark);
}

Status NameRowIdColumns(const Context& context, const Protocol& protocol,
                        const arrow::Schema& schema, Properties& properties) {
  if (!Supports(protocol, kFeature)) return Status::OK();
  if (BooleanProperty(properties, property::kRowTracking) &&
      BooleanProperty(properties, property::kRowTrackingSuspended)) {
    return Error(ErrorCode::kInvalidArgument, "{} and {} cannot both be true",
                 property::kRowTracking, property::kRowTrackingSuspended);
  }
  for (const auto& [key, prefix] :
       {std::pair(property::kRowIdColumn, "_row-id-col-"),
        std::pair(property::kRowVersionColumn, "_row-commit-version-col-")}) {
    const std::string& name = properties.emplace(key, prefix + context.NewUuid()).first->second;
    if (FindField(schema.fields(), name))
      return Error(ErrorCode::kInvalidArgument, "row tracking needs the name '{}' for itself",
                   name);
  }
  return Status::OK();
}

Status CountRecords(const Context& context, const Location& table, std::vector<DataFile>& files) {
  return table.ForRequests(context).ForEach(files.size(), INT64_MAX, [&](size_t i) -> Status {
    if (files[i].CountRecords()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const FilePtr parquet, OpenDataFile(table, files[i]));
    files[i].SetStatistic("numRecords", std::to_string(parquet->rows()));
    return Status::OK();
  });
}

Status BackfillRowIds(const Context& context, const Snapshot& base, ChangeSet& changes) {
  ARROW_RETURN_NOT_OK(Restate(context, base, changes));
  std::erase_if(changes.adds, HasIds);
  return CountRecords(context, base.location(), changes.adds);
}

Status ClearRowIds(const Context& context, const Snapshot& base, ChangeSet& changes) {
  ARROW_RETURN_NOT_OK(Restate(context, base, changes));
  std::erase_if(changes.adds, std::not_fn(HasIds));
  for (DataFile& file : changes.adds)
    file.base_row_id = file.default_row_commit_version = std::nullopt;
  return Status::OK();
}

}  // namespace ebro
