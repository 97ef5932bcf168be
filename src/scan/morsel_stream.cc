#include "scan/morsel_stream.h"

#include <algorithm>

#include <arrow/array.h>

#include "base/wording.h"
#include "datafile/file_mapping.h"
#include "datafile/footer_pruning.h"
#include "protocol/deletion_vector.h"
#include "scan/file_pruning.h"

namespace ebro {
namespace {

using Group = MorselStream::Group;

Result<std::vector<Group>> PlanRowGroups(const Context& context,
                                         const std::shared_ptr<const OpenFile>& file) {
  const parquet::FileMetaData& footer = file->parquet->footer();
  std::optional<FooterPruner> pruner;
  RowList candidates;
  if (file->plan.residual) {
    ARROW_ASSIGN_OR_RAISE(
        candidates,
        pruner.emplace(*file->parquet, *file->plan.table, *file->plan.residual, file->constants)
            .RowGroups());
  }
  std::vector<Group> groups;
  int64_t end_row = 0;
  for (int group = 0; group < footer.num_row_groups(); ++group) {
    const int64_t rows = footer.RowGroup(group)->num_rows();
    const int64_t first_row = std::exchange(end_row, end_row + rows);
    if (file->hidden.CountBetween(first_row, end_row) == rows ||
        (pruner && !std::ranges::binary_search(candidates, static_cast<uint32_t>(group))))
      continue;
    std::vector<RowRange> ranges = {{0, rows}};
    if (pruner) ARROW_RETURN_NOT_OK(pruner->Rows(group).Value(&ranges));
    if (ranges.empty()) continue;
    auto& [scan, bytes] = groups.emplace_back(
        std::make_shared<RowGroupScan>(file, group, first_row, std::move(ranges)));
    // Cutting reads a little of each column, so for a remote file it waits until that is fetched.
    ARROW_RETURN_NOT_OK(file->parquet->is_remote() ? scan->Locate().Value(&bytes)
                                                   : scan->Cut(context).status());
  }
  return groups;
}

/// Some writers log wrong sizes. But a file of another size with other rows is another file.
Status CheckIsLoggedFile(const Context& context, const OpenFile& file) {
  if (file.parquet->size() == file.action.size) return Status::OK();
  std::optional<int64_t> logged = file.action.CountRecords();
  if (!logged && file.plan.snapshot) {
    ARROW_ASSIGN_OR_RAISE(const auto state, file.plan.snapshot->Files(context, Detail::kStats));
    for (const FileBatch& batch : state->live) {
      for (int64_t row = 0; row < batch.size(); ++row) {
        if (batch.path(row) == file.action.path) logged = batch.Get(row).CountRecords();
      }
    }
  }
  if (!logged || logged == file.parquet->rows()) return Status::OK();
  return Error(ErrorCode::kCorruptTable, "it holds {}, where the log says {}",
               Counted(file.parquet->rows(), "row"), fmt::group_digits(*logged));
}

Result<std::vector<Group>> PlanFile(const Context& context, const ScanPlan& plan, DataFile action,
                                    arrow::ArrayVector constants) {
  ARROW_ASSIGN_OR_RAISE(FilePtr parquet, OpenDataFile(plan.location, action));
  parquet->cache_capacity() = context.window_bytes() / 2;
  const auto file =
      std::make_shared<OpenFile>(OpenFile{plan, std::move(action), std::move(parquet),
                                          std::move(constants), RowSet(), plan.ColumnsRead()});
  return file->parquet->Guarded([&]() -> Result<std::vector<Group>> {
    ARROW_RETURN_NOT_OK(CheckIsLoggedFile(context, *file));
    const int64_t rows = file->parquet->rows();
    ARROW_ASSIGN_OR_RAISE(file->hidden,
                          LoadMaskedRows(plan.location, file->action.deletion_vector, rows));
    if (plan.also_hidden) {
      ARROW_ASSIGN_OR_RAISE(const RowSet more, plan.also_hidden(file->action, rows));
      file->hidden.Include(more);
    }
    const TableDefinition& table = *plan.table;
    file->fields.resize(table.schema->num_fields());
    const FileMapping mapping(table, *file->parquet);
    for (const int column : file->columns) {
      if (file->constants[column]) continue;
      file->fields[column] = mapping.Find(*file->parquet, {table.schema->field(column)});
    }
    return PlanRowGroups(context, file);
  });
}

}  // namespace

Result<std::optional<Morsel>> MorselStream::Next() {
  while (planned_.empty()) {
    ARROW_RETURN_NOT_OK(context_.CheckStop());
    ARROW_RETURN_NOT_OK(FetchAhead());
    if (groups_.empty()) return std::nullopt;
    const Group group = std::move(groups_.front());
    groups_.pop_front();
    --fetching_;
    fetching_bytes_ -= group.remote_bytes;
    ARROW_ASSIGN_OR_RAISE(const auto pieces, group.scan->file().parquet->Guarded(
                                                 [&] { return group.scan->Cut(context_); }));
    for (const RowRange piece : pieces) planned_.push_back({group.scan, piece});
  }
  Morsel morsel = std::move(planned_.front());
  planned_.pop_front();
  return morsel;
}

Status MorselStream::ForEach(const std::function<Status(Morsel)>& visit) {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(std::optional<Morsel> morsel, Next());
    if (!morsel) return Status::OK();
    ARROW_RETURN_NOT_OK(visit(std::move(*morsel)));
  }
}

Status MorselStream::ForEachRowGroup(
    const std::function<Status(const std::vector<Morsel>&)>& visit) {
  return ForEach([&](Morsel first) {
    std::vector<Morsel> group = {std::move(first)};
    std::ranges::move(std::exchange(planned_, {}), std::back_inserter(group));
    return visit(group);
  });
}

void MorselStream::Close() {
  // From the back, so that jobs that have not begun are dropped before any is waited for.
  while (!opening_.empty()) opening_.pop_back();
  while (!groups_.empty()) groups_.pop_back();
  planned_.clear();
  put_back_.reset();
  plans_ = {};
}

Status MorselStream::FetchAhead() {
  while (true) {
    for (; fetching_ < groups_.size(); ++fetching_) {
      const auto& [scan, bytes] = groups_[fetching_];
      const bool limited = scan->file().plan.limit < INT64_MAX;
      if (fetching_ > 0 && (fetching_bytes_ + bytes > context_.window_bytes() / 2 ||
                            (limited && fetching_ + 1 >= window_)))
        return Status::OK();
      if (scan->file().parquet->is_remote()) scan->Prefetch(context_, bytes, needs_late_columns_);
      fetching_bytes_ += bytes;
    }
    // Only a file that is fetched in parts gains from being taken in early.
    if (!groups_.empty() && (groups_.back().remote_bytes == 0 || groups_.size() >= window_ ||
                             opening_.empty() || !opening_.front().is_done()))
      return Status::OK();
    ARROW_RETURN_NOT_OK(context_.CheckStop());
    ARROW_RETURN_NOT_OK(OpenAhead());
    if (opening_.empty()) return Status::OK();
    Result<std::vector<Group>> groups = opening_.front().Wait();
    opening_.pop_front();
    ARROW_RETURN_NOT_OK(groups);
    groups_.insert(groups_.end(), groups->begin(), groups->end());
  }
}

Status MorselStream::OpenAhead() {
  if (plans_.empty()) return Status::OK();
  constexpr int64_t kBytesOfARemoteFile = 4 << 20;
  constexpr int64_t kMetadataBytesPerColumn = 16 << 10;
  const int64_t metadata_bytes =
      kMetadataBytesPerColumn * (1 + plans_[0].table->schema->num_fields());
  const size_t full = std::clamp<int64_t>(
      context_.window_bytes() / metadata_bytes, 1,
      plans_[0].location.is_remote()
          ? std::clamp<int64_t>(context_.window_bytes() / kBytesOfARemoteFile, 2, 64)
          : int64_t{4} * context_.executor().threads());
  // With a limit the first file is often enough, so the window starts small.
  window_ = plans_[0].limit < INT64_MAX ? std::clamp<size_t>(window_ * 2, 1, full) : full;
  Executor& executor = plans_[0].location.ForRequests(context_).executor();
  while (opening_.size() < window_ && !plans_.empty()) {
    ARROW_ASSIGN_OR_RAISE(std::vector<Unopened> files, NextFiles(/*tiny=*/false));
    if (files.empty()) break;
    opening_.emplace_back(executor,
                          [this, files = std::move(files)]() -> Result<std::vector<Group>> {
                            std::vector<Group> groups;
                            for (const auto& [plan, action, constants] : files) {
                              ARROW_ASSIGN_OR_RAISE(const std::vector<Group> more,
                                                    PlanFile(context_, *plan, action, constants));
                              groups.insert(groups.end(), more.begin(), more.end());
                            }
                            return groups;
                          });
  }
  return Status::OK();
}

Result<std::vector<MorselStream::Unopened>> MorselStream::NextFiles(bool tiny) {
  constexpr int64_t kTinyBytes = 128 << 10;
  std::vector<Unopened> files;
  for (int64_t bytes = 0; bytes < kBytesOfSmallFiles;) {
    ARROW_ASSIGN_OR_RAISE(std::optional<Unopened> file, NextFile());
    if (!file) break;
    // A remote file's time is a round trip, so each has a job of its own.
    const bool goes_alone = file->plan->location.is_remote() || file->plan->limit < INT64_MAX;
    if (tiny != (stops_at_tiny_files_ && !goes_alone && file->action.size <= kTinyBytes)) {
      put_back_ = std::move(file);
      break;
    }
    bytes += goes_alone
                 ? kBytesOfSmallFiles
                 : std::clamp<int64_t>(file->action.size, 0, kBytesOfSmallFiles) + kCostOfAFile;
    files.push_back(std::move(*file));
  }
  return files;
}

Result<MorselSource> MorselStream::NextTinyFiles() {
  ARROW_ASSIGN_OR_RAISE(std::vector<Unopened> files, NextFiles(/*tiny=*/true));
  if (files.empty()) return MorselSource();
  return [this, files = std::move(files)](const std::function<Status(Morsel)>& visit) -> Status {
    for (const auto& [plan, action, constants] : files) {
      ARROW_ASSIGN_OR_RAISE(const auto groups, PlanFile(context_, *plan, action, constants));
      for (const Group& group : groups) {
        ARROW_ASSIGN_OR_RAISE(const auto pieces, group.scan->Cut(context_));
        for (const RowRange piece : pieces) ARROW_RETURN_NOT_OK(visit({group.scan, piece}));
      }
    }
    return Status::OK();
  };
}

Result<std::optional<MorselStream::Unopened>> MorselStream::NextFile() {
  if (put_back_) return std::exchange(put_back_, std::nullopt);
  while (!plans_.empty()) {
    const ScanPlan& plan = plans_[0];
    if (next_batch_ == plan.files.size()) {
      plans_ = plans_.subspan(1);
      next_batch_ = 0;
      continue;
    }
    const FileBatch& files = plan.files[next_batch_];
    if (next_file_ == files.size()) {
      ++next_batch_;
      next_file_ = 0;
      continue;
    }
    if (next_file_ == 0) {
      ARROW_ASSIGN_OR_RAISE(partitions_, PartitionColumns(*plan.table, files, plan.ColumnsRead()));
    }
    arrow::ArrayVector constants = partitions_;
    for (ArrayPtr& values : constants) {
      if (values) values = values->Slice(next_file_, 1);
    }
    for (const auto& [column, value] : plan.constants) constants[column] = value;
    return Unopened{&plan, files.Get(next_file_++), std::move(constants)};
  }
  return std::nullopt;
}

}  // namespace ebro
