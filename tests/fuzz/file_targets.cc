#include <sys/mman.h>
#include <unistd.h>

#include <absl/strings/str_split.h>
#include <arrow/api.h>
#include <fmt/format.h>

#include "datafile/column_reader.h"
#include "ebro/report_text.h"
#include "ebro/text.h"
#include "features/stored_sql.h"
#include "protocol/schema.h"
#include "targets.h"

namespace ebro::fuzz {
namespace {

/// A few bytes may rightly hold billions of nulls.
constexpr int64_t kMostRows = 50'000;

/// Bytes that are no text, and numbers with too many digits, pass through as other readers let
/// them.
void RequireValid(const arrow::Array& values) {
  const Status status = values.ValidateFull();
  const auto mentions = [&](const char* word) { return status.message().contains(word); };
  Require(status.ok() || mentions("UTF8") || mentions("precision") || mentions("acceptable range"),
          "the values are valid: " + status.message());
}

void Drain(const Result<std::shared_ptr<arrow::RecordBatchReader>>& rows) {
  if (!Succeeds(rows)) return;
  for (int64_t count = 0; count < kMostRows;) {
    const auto batch = (*rows)->Next();
    if (!Succeeds(batch) || !*batch) return;
    for (const auto& column : (*batch)->columns()) RequireValid(*column);
    count += (*batch)->num_rows();
  }
}

/// Calls that take many times as long as parsing are made for only some inputs.
bool GoesFurther(std::string_view input) { return input.size() % 8 == 0; }

/// Everything that reads the log, and some of what builds on it.
void UseLog(const Lake& lake, bool goes_further) {
  const auto table = lake.Open();
  if (!Succeeds(table)) return;
  const auto description = table->Describe();
  if (!Succeeds(description)) return;
  Succeeds(table->Count());
  Succeeds(table->History());
  Drain(table->ListFiles());
  Drain(table->ScanChanges());
  for (const FieldPtr& column : std::span(description->schema->fields())
                                    .first(std::min(3, description->schema->num_fields())))
    Succeeds(table->Files(
        {.filter = Sql{fmt::format("{0} IS NULL OR {0} > '1'", QuoteName(column->name()))}}));
  if (!goes_further) return;
  if (const auto health = table->Doctor(); Succeeds(health)) ToText(*health);
  Succeeds(table->Verify());
  Succeeds(table->Vacuum({.dry_run = true}));
  Succeeds(table->Checkpoint());
  Succeeds(table->Alter({alter::AddColumn{"added", arrow::int32()}}));
}

Status DecodeColumns(const FilePtr& file, int group) {
  const int64_t rows = std::min(kMostRows, file->footer().RowGroup(group)->num_rows());
  if (rows == 0) return Status::OK();
  RowList some;
  for (int64_t row = rows / 3; row < rows; row += 1 + (row % 7)) some.push_back(row);
  for (const FileField& column : file->columns()) {
    const auto reader = MakeColumnReader(file, group, column);
    reader->Announce({0, rows});
    ARROW_RETURN_NOT_OK(reader->BytesPerRow());
    for (const RowSelection& selection : {RowSelection{{0, rows}}, RowSelection{{0, rows}, some},
                                          RowSelection::Without({0, rows}, {0})}) {
      if (selection.size() == 0) continue;
      const auto layout = selection.rows ? StringLayout::kOffsets : StringLayout::kViews;
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, reader->Read(selection, layout));
      Require(values->length() == selection.size(), "each selected row is read");
      RequireValid(*values);
    }
  }
  return Status::OK();
}

/// Prunes by the footer and the page index, and copies chunks.
void UseAsTable(std::string_view parquet) {
  const Lake lake;
  lake.Put("a.parquet", parquet);
  const auto converted = Convert(Lake::kTable, {}, lake.connection);
  if (!Succeeds(converted) || converted->rows > kMostRows) return;
  const DeltaTable table = lake.Open().ValueOrDie();
  Drain(table.Scan());
  const auto first = table.Read({.limit = 1});
  if (!Succeeds(first) || (*first)->num_rows() == 0) return;
  const std::string name = QuoteName((*first)->field(0)->name());
  const Sql same{name + " = :value", {{"value", (*first)->column(0)->GetScalar(0).ValueOrDie()}}};
  Drain(table.Scan({.query = {.filter = same}, .string_views = true}));
  Succeeds(table.Update({.set = {{name, name}}}));
}

}  // namespace

/// NUL separates the files.
void FuzzLog(std::string_view input) {
  constexpr std::array kNames = {"00000000000000000000.json", "00000000000000000001.json",
                                 "00000000000000000001.crc", "_last_checkpoint"};
  const Lake lake;
  const std::vector<std::string_view> files = absl::StrSplit(input, '\0');
  for (size_t i = 0; i < std::min(files.size(), kNames.size()); ++i)
    lake.Put(fmt::format("_delta_log/{}", kNames.at(i)), files[i]);
  UseLog(lake, GoesFurther(input));
}

void FuzzCheckpoint(std::string_view input) {
  const Lake lake;
  lake.Put(
      input.starts_with('{')
          ? "_delta_log/00000000000000000001.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"
          : "_delta_log/00000000000000000001.checkpoint.parquet",
      input);
  UseLog(lake, GoesFurther(input));
}

void FuzzStatistics(std::string_view input) {
  static const std::string definition = fmt::format(
      R"({{"protocol":{{"minReaderVersion":1,"minWriterVersion":2}}}}
{{"metaData":{{"id":"1","format":{{"provider":"parquet"}},"schemaString":{},"partitionColumns":[],"configuration":{{"delta.checkpoint.writeStatsAsStruct":"true"}}}}}}
)",
      ToJsonString(SerializeSchema(*EveryType())));
  const Lake lake;
  lake.Put("_delta_log/00000000000000000000.json",
           fmt::format(R"({}{{"add":{{"path":"a","size":1,"stats":{}}}}})", definition,
                       ToJsonString(input)));
  const auto table = lake.Open();
  if (!Succeeds(table)) return;
  Succeeds(table->Count());
  Succeeds(table->Files(
      {.filter = Sql{
           "c_tinyint = 1 OR c_smallint < 2 OR c_int IN (1, 2) OR c_bigint > 4 OR c_float = 1 OR "
           "c_double < 0 OR c_decimal = 1.5 OR c_wide > 2 OR c_string LIKE 'a%' OR c_binary IS "
           "NULL OR "
           "c_boolean OR year(c_date) = 2026 OR c_timestamp > '2026-01-01' OR "
           "cast(c_ntz AS date) = '2026-01-01' OR c_struct.b <= 'b'"}}));
  if (GoesFurther(input)) Succeeds(table->Checkpoint());
}

void FuzzParquet(std::string_view input) {
  const auto file = ParquetFile::InMemory("a.parquet", std::string(input));
  if (!Succeeds(file)) return;
  const Status decoded = (*file)->Guarded([&] {
    for (int group = 0; group < std::min(4, (*file)->footer().num_row_groups()); ++group)
      ARROW_RETURN_NOT_OK(DecodeColumns(*file, group));
    return Status::OK();
  });
  if (Succeeds(decoded) && GoesFurther(input)) UseAsTable(input);
}

/// CSV and JSON, into a new table and then into one that has types.
void FuzzText(std::string_view input) {
  static const int file = memfd_create("text", 0);
  Require(
      ftruncate(file, 0) == 0 && pwrite(file, input.data(), input.size(), 0) == std::ssize(input),
      "the file is written");
  const FileSource source{
      .paths = {fmt::format("/proc/self/fd/{}", file)},
      .format = input.starts_with('{') || input.starts_with('[') ? "json" : "csv",
      .allow_missing = true};
  const Lake lake;
  Succeeds(Write(Lake::kTable, source, {.dry_run = true}, lake.connection));
  const auto typed = DeltaTable::Create(Lake::kTable, EveryType(), {}, lake.connection);
  Succeeds(typed.ValueOrDie().Write(source, {.merge_schema = true, .dry_run = true}));
}

}  // namespace ebro::fuzz
