#include "output.h"

#include <unistd.h>

#include <filesystem>
#include <functional>

#include <arrow/array.h>
#include <arrow/ipc/writer.h>
#include <parquet/arrow/writer.h>

#include "ebro/text.h"
#include "sink.h"
#include "terminal.h"

namespace ebro::cli {
namespace {

using SinkPtr = std::shared_ptr<Sink>;

Status ForEachBatch(arrow::RecordBatchReader& rows,
                    const std::function<Status(const arrow::RecordBatch&)>& write) {
  for (const auto& batch : rows) {
    ARROW_RETURN_NOT_OK(batch);
    ARROW_RETURN_NOT_OK(write(**batch));
  }
  return Status::OK();
}

/// A spreadsheet would run such text, even after spaces or in its full-width form.
bool LooksLikeFormula(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  constexpr std::array kStarts = {"=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠"};
  return std::ranges::any_of(kStarts, [&](const char* start) { return text.starts_with(start); });
}

/// Null is an empty field, and so an empty string is quoted.
void AppendCsvField(std::string_view text, bool is_guarded, std::string& out) {
  const bool is_formula = is_guarded && LooksLikeFormula(text);
  if (!is_formula && !text.empty() &&
      text.find_first_of(is_guarded ? ",\"\r\n;\t" : ",\"\r\n") == text.npos) {
    out += text;
    return;
  }
  out += is_formula ? "\"'" : "\"";
  for (const char character : text) out.append(character == '"' ? 2 : 1, character);
  out += '"';
}

bool IsNumber(const arrow::DataType& type) { return is_numeric(type) || is_decimal(type); }

Status PrintCsv(arrow::RecordBatchReader& rows, bool for_excel, Sink& sink) {
  const bool is_marked = for_excel && !sink.is_terminal();
  const std::string_view line_end = is_marked ? "\r\n" : "\n";
  std::string text = is_marked ? "\uFEFF" : "";
  const std::vector<std::string> names = rows.schema()->field_names();
  for (const std::string& name : names) {
    AppendCsvField(name, for_excel, text);
    text += &name == &names.back() ? line_end : ",";
  }
  ARROW_RETURN_NOT_OK(ForEachBatch(rows, [&](const arrow::RecordBatch& batch) {
    const arrow::ArrayVector& columns = batch.columns();
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      for (const auto& column : columns) {
        if (column->IsValid(row))
          AppendCsvField(ValueToText(*column, row), for_excel && !IsNumber(*column->type()), text);
        text += &column == &columns.back() ? line_end : ",";
      }
    }
    return sink.Write(std::exchange(text, {}));
  }));
  return sink.Write(text);
}

Status PrintTable(arrow::RecordBatchReader& rows, arrow::io::OutputStream& sink) {
  constexpr size_t kRowsToMeasure = 1000;
  std::vector<Grid::Column> columns;
  const auto schema = rows.schema();
  for (const auto& field : schema->fields())
    columns.push_back({field->name(), IsNumber(*field->type())});
  Grid grid(std::move(columns));
  std::vector<std::vector<std::string>> cells;
  ARROW_RETURN_NOT_OK(ForEachBatch(rows, [&](const arrow::RecordBatch& batch) {
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      auto& line = cells.emplace_back();
      for (const auto& column : batch.columns())
        line.push_back(column->IsValid(row) ? ValueToText(*column, row) : "NULL");
    }
    return cells.size() < kRowsToMeasure ? Status::OK()
                                         : sink.Write(grid.Format(std::exchange(cells, {})));
  }));
  return sink.Write(grid.Format(cells));
}

Status PrintParquet(arrow::RecordBatchReader& rows, const SinkPtr& sink) {
  const auto properties =
      parquet::WriterProperties::Builder().compression(arrow::Compression::ZSTD)->build();
  ARROW_ASSIGN_OR_RAISE(const auto writer,
                        parquet::arrow::FileWriter::Open(
                            *rows.schema(), arrow::default_memory_pool(), sink, properties));
  ARROW_RETURN_NOT_OK(
      ForEachBatch(rows, [&](const auto& batch) { return writer->WriteRecordBatch(batch); }));
  return writer->Close();
}

/// A file gets Arrow's file format, and a pipe its stream format.
Status PrintArrow(arrow::RecordBatchReader& rows, const SinkPtr& sink, bool is_file) {
  ARROW_ASSIGN_OR_RAISE(const auto writer, is_file
                                               ? arrow::ipc::MakeFileWriter(sink, rows.schema())
                                               : arrow::ipc::MakeStreamWriter(sink, rows.schema()));
  ARROW_RETURN_NOT_OK(
      ForEachBatch(rows, [&](const auto& batch) { return writer->WriteRecordBatch(batch); }));
  return writer->Close();
}

Status PrintAs(const std::string& format, arrow::RecordBatchReader& rows, const SinkPtr& sink,
               bool is_file) {
  if (format.ends_with("csv")) return PrintCsv(rows, format == "excel-csv", *sink);
  if (format == "parquet") return PrintParquet(rows, sink);
  if (format == "arrow") return PrintArrow(rows, sink, is_file);
  if (format == "table") return PrintTable(rows, *sink);
  return ForEachBatch(rows, [&](const auto& batch) { return sink->Write(ToJsonLines(batch)); });
}

}  // namespace

std::string Output::ChosenFormat() const {
  if (!format.empty()) return format;
  const std::string ending = std::filesystem::path(path).extension();
  if (ending == ".parquet" || ending == ".arrow" || ending == ".json") return ending.substr(1);
  if (ending == ".jsonl") return "json";
  return path.empty() && isatty(STDOUT_FILENO) != 0 ? "table" : "csv";
}

Status Output::Print(arrow::RecordBatchReader& rows) const {
  const std::string chosen = ChosenFormat();
  ARROW_ASSIGN_OR_RAISE(const SinkPtr sink, Sink::Open(path));
  if ((chosen == "parquet" || chosen == "arrow") && sink->is_terminal()) {
    return MakeError(ErrorCode::kInvalidArgument,
                     chosen + " is not for a terminal; add --output FILE, or redirect it");
  }
  ARROW_RETURN_NOT_OK(PrintAs(chosen, rows, sink, !path.empty()));
  return sink->Finish();
}

Status Output::Print(std::string_view text) const {
  ARROW_ASSIGN_OR_RAISE(const SinkPtr sink, Sink::Open(path));
  ARROW_RETURN_NOT_OK(sink->Write(text));
  return sink->Finish();
}

}  // namespace ebro::cli
