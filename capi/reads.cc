#include <fmt/ranges.h>

#include "boundary.h"

using namespace ebro;
using namespace ebro::capi;

namespace {

Query QueryOf(const ebro_scan_options& given) {
  return {.filter = FilterIfAny(given.filter, given.parameters), .stop = ToStopToken(given.cancel)};
}

Query OnlyQueryOf(const ebro_scan_options* options) {
  const ebro_scan_options given = Read(options);
  if (given.columns.count > 0 || given.limit != nullptr || given.batch_size != 0 ||
      given.row_ids != 0)
    Refuse("this call takes only a filter");
  return QueryOf(given);
}

void Export(Result<Reader> rows, ArrowArrayStream* out) {
  Check(arrow::ExportRecordBatchReader(Unwrap(std::move(rows)), Needed(out, "out")));
}

}  // namespace

ebro_error* ebro_table_describe(const ebro_table* table, int64_t* version, ArrowSchema* schema) {
  return Guard([&] {
    const Description description = Unwrap(TableOf(table).Describe());
    if (schema != nullptr) Check(arrow::ExportSchema(*description.schema, schema));
    if (version != nullptr) *version = description.version;
  });
}

ebro_error* ebro_table_scan(const ebro_table* table, const ebro_scan_options* options,
                            ArrowArrayStream* out) {
  return Guard([&] {
    const ebro_scan_options given = Read(options);
    ScanOptions scan{.query = QueryOf(given),
                     .columns = ListIfAny(given.columns),
                     .limit = IfAny(given.limit),
                     .row_ids = given.row_ids != 0};
    if (given.batch_size != 0) scan.batch_size = given.batch_size;
    Export(TableOf(table).Scan(scan), out);
  });
}

ebro_error* ebro_table_count(const ebro_table* table, const ebro_scan_options* options,
                             int64_t* out) {
  return Guard([&] { *Needed(out, "out") = Unwrap(TableOf(table).Count(OnlyQueryOf(options))); });
}

ebro_error* ebro_table_changes(const ebro_table* table, int64_t first_version,
                               const int64_t* last_version, const ebro_scan_options* options,
                               ArrowArrayStream* out) {
  return Guard([&] {
    const ebro_scan_options given = Read(options);
    if (given.limit != nullptr || given.row_ids != 0)
      Refuse("the feed has no limit and no row ids");
    FeedOptions feed{.range = {first_version},
                     .filter = QueryOf(given).filter,
                     .columns = ListIfAny(given.columns),
                     .stop = ToStopToken(given.cancel)};
    if (last_version != nullptr) feed.range.end = *last_version;
    if (given.batch_size != 0) feed.batch_size = given.batch_size;
    Export(TableOf(table).ScanChanges(feed), out);
  });
}

ebro_error* ebro_table_history(const ebro_table* table, const int64_t* limit,
                               const ebro_cancel* cancel, char** json) {
  return Guard([&] {
    std::vector<std::string> objects;
    for (const HistoryEntry& entry :
         Unwrap(TableOf(table).History(IfAny(limit), ToStopToken(cancel)))) {
      objects.push_back(fmt::format(R"({{"version":{},"timestamp":{},"commit_info":{}}})",
                                    entry.version, entry.timestamp_ms, entry.commit_info));
    }
    Yield(fmt::format("[{}]", fmt::join(objects, ",")), Needed(json, "json"));
  });
}

ebro_error* ebro_table_list_files(const ebro_table* table, const ebro_scan_options* options,
                                  ArrowArrayStream* out) {
  return Guard([&] { Export(TableOf(table).ListFiles(OnlyQueryOf(options)), out); });
}
