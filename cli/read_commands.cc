#include <algorithm>

#include <fmt/format.h>

#include "commands.h"
#include "ebro/text.h"
#include "listing.h"

namespace ebro::cli {

Status RunRead(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  ScanOptions options{.limit = arguments.limit, .row_ids = arguments.row_ids};
  ARROW_ASSIGN_OR_RAISE(options.query, MakeQuery(arguments));
  if (!arguments.columns.empty()) options.columns = arguments.columns;
  ARROW_ASSIGN_OR_RAISE(const auto rows, table.Scan(options));
  return Output{arguments.format, arguments.output}.Print(*rows);
}

Status RunChanges(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Connection connection, Connect(arguments));
  ARROW_ASSIGN_OR_RAISE(
      const DeltaTable table,
      DeltaTable::Open(arguments.table, {.connection = connection, .stop = arguments.stop}));
  ARROW_ASSIGN_OR_RAISE(const Query query, MakeQuery(arguments));
  FeedOptions options{.filter = query.filter, .stop = arguments.stop};
  options.range.start = arguments.from_version.value_or(0);
  if (arguments.from_timestamp)
    ARROW_RETURN_NOT_OK(ParseTime(*arguments.from_timestamp).Value(&options.range.start));
  ARROW_ASSIGN_OR_RAISE(options.range.end, MakeAsOf(arguments));
  if (!arguments.columns.empty()) options.columns = arguments.columns;
  ARROW_ASSIGN_OR_RAISE(const auto rows, table.ScanChanges(options));
  return Output{arguments.format, arguments.output}.Print(*rows);
}

Status RunCount(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  ARROW_ASSIGN_OR_RAISE(const Query query, MakeQuery(arguments));
  ARROW_ASSIGN_OR_RAISE(const int64_t count, table.Count(query));
  if (arguments.format.empty() && arguments.output.empty())
    return Output().Print(fmt::format("{}\n", count));
  Listing listing({arrow::field("count", arrow::int64())});
  listing.Add(count);
  return listing.Print(arguments);
}

Status RunSchema(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  ARROW_ASSIGN_OR_RAISE(const Description description, table.Describe(arguments.stop));
  Listing listing({arrow::field("name", arrow::utf8()), arrow::field("type", arrow::utf8()),
                   arrow::field("nullable", arrow::boolean()),
                   arrow::field("partition", arrow::boolean())});
  for (const auto& field : description.schema->fields()) {
    listing.Add(field->name(), TypeToText(*field->type()), field->nullable(),
                std::ranges::contains(description.metadata.partition_columns, field->name()));
  }
  return listing.Print(arguments);
}

Status RunHistory(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  ARROW_ASSIGN_OR_RAISE(const auto entries, table.History(arguments.limit, arguments.stop));
  Listing listing({arrow::field("version", arrow::int64()),
                   arrow::field("timestamp", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")),
                   arrow::field("operation", arrow::utf8()),
                   arrow::field("details", arrow::utf8())});
  const bool for_people = Output{arguments.format, arguments.output}.ChosenFormat() == "table";
  for (const HistoryEntry& entry : entries) {
    std::string summary;
    for (const auto& [name, value] : entry.parameters)
      summary += fmt::format("{}{}={}", summary.empty() ? "" : " ", name, value);
    listing.Add(entry.version, entry.timestamp_ms * 1000, entry.operation,
                for_people ? summary : entry.commit_info);
  }
  return listing.Print(arguments);
}

Status RunFiles(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const DeltaTable table, Open(arguments));
  ARROW_ASSIGN_OR_RAISE(const Query query, MakeQuery(arguments));
  ARROW_ASSIGN_OR_RAISE(const auto files, table.Files(query));
  const Output output{arguments.format, arguments.output};
  if (arguments.format.empty() && output.ChosenFormat() == "csv" && arguments.output.empty()) {
    std::string lines;
    for (const auto file : *files) lines.append(file.value_or("")).push_back('\n');
    return output.Print(lines);
  }
  arrow::TableBatchReader rows(arrow::Table::Make(
      arrow::schema({arrow::field("path", files->type())}), arrow::ArrayVector{files}));
  return output.Print(rows);
}

}  // namespace ebro::cli
