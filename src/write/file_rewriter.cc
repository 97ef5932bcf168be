#include "write/file_rewriter.h"

#include <arrow/array.h>

#include "scan/morsel_stream.h"

namespace ebro {

Status RewriteFiles(const Context& context, const std::vector<FileEdit>& edits, const Spool& spool,
                    StagedFiles& staged) {
  if (edits.empty()) return Status::OK();
  std::map<std::string, const FileEdit*> edit_of;
  std::vector<DataFile> files;
  for (const FileEdit& edit : edits) edit_of[files.emplace_back(edit.file).path] = &edit;
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, ScanPlan::Of(staged.location(), staged.table(), files));
  ARROW_RETURN_NOT_OK(plan.Select(std::nullopt));
  plan.also_hidden = [&](const DataFile& file, int64_t) { return edit_of.at(file.path)->gone; };
  plan.extra_row_bytes = [&](const DataFile& file, RowRange rows) {
    int64_t bytes = 0;
    for (const Patch& patch : edit_of.at(file.path)->patches)
      bytes += patch.Overlaps(rows.begin, rows.end) ? patch.rows.bytes : 0;
    return static_cast<double>(bytes) / static_cast<double>(rows.size());
  };

  ARROW_ASSIGN_OR_RAISE(FileSettings settings, FileSettings::For(*staged.table(), ""));
  FileFiller filler(context, std::move(settings), staged);
  const FileEdit* current = nullptr;
  const auto take = [&](const std::vector<Morsel>& group) -> Status {
    const OpenFile& file = group[0].row_group->file();
    const FileEdit* edit = edit_of.at(file.action.path);
    if (std::exchange(current, edit) != edit) {
      PartitionKey key;
      for (const int column : staged.table()->partition_columns) {
        ARROW_ASSIGN_OR_RAISE(key.emplace_back(), FormatPartitionValue(*file.constants[column], 0));
      }
      ARROW_RETURN_NOT_OK(filler.Start(std::move(key), file.action));
    }
    return AddRowGroup(context, group, edit->patches, &spool, filler);
  };
  ARROW_RETURN_NOT_OK(MorselStream(context, {&plan, 1}).ForEachRowGroup(take));
  return filler.Finish();
}

}  // namespace ebro
