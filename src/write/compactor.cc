#include "write/compactor.h"

#include <arrow/record_batch.h>

#include "scan/morsel_stream.h"
#include "write/sections.h"

namespace ebro {

Status JoinFiles(const Context& context, std::span<Bin> bins, const FileSettings& settings,
                 StagedFiles& staged, Meter& meter) {
  std::vector<DataFile> files;
  std::map<std::string, Bin*> bin_of;
  for (Bin& bin : bins) {
    for (const DataFile& file : bin.files) {
      // Of the statistics, a scan needs only this.
      const std::optional<int64_t> rows = file.CountRecords();
      files.emplace_back(file).stats = rows ? fmt::format(R"({{"numRecords":{}}})", *rows) : "{}";
      bin_of[file.path] = &bin;
    }
  }
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, ScanPlan::Of(staged.location(), staged.table(), files));
  ARROW_RETURN_NOT_OK(plan.Select(std::nullopt));
  const int64_t large_bytes = settings.RowGroupBytes(context) / 4;

  FileFiller filler(context, settings, staged);
  JobQueue decoding(context);
  const auto take = [&](const std::vector<Morsel>& group) -> Status {
    const RowGroupScan& scan = *group[0].row_group;
    const OpenFile& file = scan.file();
    const int64_t rows = group.back().range.end;
    Bin* bin = bin_of.at(file.action.path);
    const auto enter = [&filler, &meter, bin,
                        share = file.action.size * 1.0 * rows / file.parquet->rows()] {
      meter.Add(static_cast<int64_t>(share));
      return bin->output ? Status::OK() : filler.Start(bin->key, bin->files[0]).Value(&bin->output);
    };
    if (scan.BytesOf(rows) >= large_bytes || rows >= kMostRowGroupRows / 4) {
      ARROW_RETURN_NOT_OK(decoding.Drain());
      ARROW_RETURN_NOT_OK(enter());
      return AddRowGroup(context, group, {}, nullptr, filler);
    }
    struct Decoded {
      std::vector<Morsel> morsels;
      arrow::RecordBatchVector batches;
    };
    const auto decoded = std::make_shared<Decoded>(group);
    const auto decode = [&context, decoded]() -> Status {
      for (Morsel& morsel : decoded->morsels) {
        ARROW_ASSIGN_OR_RAISE(BatchPtr batch, morsel.ReadNext(context));
        if (batch) decoded->batches.push_back(std::move(batch));
        if (!morsel.empty()) break;  // The rest is larger than was estimated, and is streamed.
      }
      return Status::OK();
    };
    return decoding.Submit(scan.BytesOf(rows), decode, [&context, &filler, enter, decoded] {
      const auto add = [&](const BatchPtr& batch) { return filler.Add(*batch); };
      ARROW_RETURN_NOT_OK(enter());
      for (const BatchPtr& batch : std::exchange(decoded->batches, {}))
        ARROW_RETURN_NOT_OK(add(batch));
      for (Morsel& morsel : decoded->morsels) ARROW_RETURN_NOT_OK(morsel.ReadAll(context, add));
      return Status::OK();
    });
  };
  ARROW_RETURN_NOT_OK(MorselStream(context, {&plan, 1}).ForEachRowGroup(take));
  ARROW_RETURN_NOT_OK(decoding.Drain());
  return filler.Finish();
}

}  // namespace ebro
