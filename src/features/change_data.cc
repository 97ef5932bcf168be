#include "features/change_data.h"

#include <algorithm>
#include <unordered_set>

#include <arrow/api.h>

#include "scan/change_feed.h"
#include "scan/changed_rows.h"
#include "scan/scanner.h"

namespace ebro {

ChangeCapture::ChangeCapture(const Context& context, const Location& location,
                             const TableDefinition& table)
    : context_(context),
      with_type_(table.WithColumns({arrow::field(kChangeType, arrow::utf8())})),
      sink_(context, location, with_type_, "_change_data/") {}

Status ChangeCapture::Add(const char* type, arrow::ArrayVector columns, int64_t rows) {
  columns.resize(with_type_->schema->num_fields());
  ARROW_ASSIGN_OR_RAISE(columns.back(),
                        arrow::MakeArrayFromScalar(arrow::StringScalar(type), rows));
  return sink_.Push(*arrow::RecordBatch::Make(with_type_->row_schema, rows, std::move(columns)));
}

Status ChangeCapture::Add(const char* type, ScanPlan rows) {
  ARROW_RETURN_NOT_OK(rows.Select(std::nullopt));
  return ForEachBatch(context_, *MakeScanner(context_, std::move(rows)), [&](const auto& batch) {
    return Add(type, batch.columns(), batch.num_rows());
  });
}

Status ChangeCapture::Finish(ChangeSet& changes) {
  ARROW_ASSIGN_OR_RAISE(auto files, sink_.Finish());
  changes.Take(std::move(files), changes.change_files);
  return Status::OK();
}

Result<ChangeSet> JoinChanges(const Context& context, const Location& location,
                              const DefinitionPtr& table, const std::vector<ChangeSet>& parts) {
  const auto is_captured = [](const ChangeSet& part) { return !part.change_files.empty(); };
  std::optional<ChangeCapture> capture;
  if (std::ranges::any_of(parts, is_captured)) capture.emplace(context, location, *table);
  ChangeSet joined;
  std::unordered_set<std::string_view> added;
  const auto is_added = [&](const DataFile& file) { return added.contains(file.path); };
  for (const ChangeSet& part : parts) {
    if (std::ranges::any_of(part.removes, is_added)) {
      joined.Then(part);
    } else {
      joined.Beside(part);
    }
    for (const DataFile& file : part.adds) added.insert(file.path);
    if (!capture || is_captured(part)) continue;
    ARROW_ASSIGN_OR_RAISE(ChangedRows rows,
                          ChangedRows::Of(location, table, part.adds, part.removes));
    ARROW_RETURN_NOT_OK(capture->Add(change_type::kDelete, std::move(rows.deleted)));
    ARROW_RETURN_NOT_OK(capture->Add(change_type::kInsert, std::move(rows.inserted)));
  }
  if (capture) ARROW_RETURN_NOT_OK(capture->Finish(joined));
  return joined;
}

}  // namespace ebro
