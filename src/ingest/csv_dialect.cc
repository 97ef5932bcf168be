#include "ingest/csv_dialect.h"

#include <algorithm>
#include <map>
#include <span>

#include <absl/strings/ascii.h>
#include <arrow/csv/parser.h>
#include <arrow/type.h>

#include "ingest/column_formats.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

constexpr size_t kRowsToJudgeBy = 200;

struct Row {
  std::vector<std::string> cells;
  size_t filled = 0;  // How many are not blank.
  size_t end = 0;
};

arrow::csv::ParseOptions Parsing(char delimiter) {
  return {.delimiter = delimiter, .newlines_in_values = true};
}

std::vector<Row> FirstRows(std::string_view head, size_t start, bool is_whole, char delimiter) {
  arrow::csv::ParseOptions options = Parsing(delimiter);
  options.ignore_empty_lines = false;
  std::vector<Row> rows;
  while (start < head.size() && rows.size() < kRowsToJudgeBy) {
    arrow::csv::BlockParser parser(options, -1, -1, /*max_num_rows=*/1);
    uint32_t size = 0;
    const Status status = is_whole ? parser.ParseFinal(head.substr(start), &size)
                                   : parser.Parse(head.substr(start), &size);
    if (!status.ok() || parser.num_rows() == 0) break;
    Row& row = rows.emplace_back(Row{.end = start += size});
    std::ignore = parser.VisitLastRow([&](const uint8_t* data, uint32_t length, bool, bool) {
      row.filled +=
          absl::StripAsciiWhitespace(row.cells.emplace_back(data, data + length)).empty() ? 0 : 1;
      return Status::OK();
    });
  }
  return rows;
}

/// The commonest number of cells among rows that are not blank, and how many rows have it.
std::pair<size_t, size_t> UsualWidth(const std::vector<Row>& rows) {
  std::map<size_t, size_t> counts;
  for (const Row& row : rows) counts[row.cells.size()] += row.filled > 0 ? 1 : 0;
  std::pair<size_t, size_t> usual{1, 0};
  for (const auto& [width, count] : counts) {
    if (count > 0 && count >= usual.second) usual = {width, count};
  }
  return usual;
}

/// Whether there is a space after each delimiter.
bool IsPadded(const std::vector<std::string>& cells) {
  const auto is_spaced = [](const std::string& cell) { return cell.starts_with(' '); };
  return cells.size() > 1 && !is_spaced(cells[0]) &&
         std::all_of(cells.begin() + 1, cells.end(), is_spaced);
}

bool LooksLikeValue(std::string_view cell) {
  std::string scratch;
  cell = absl::StripAsciiWhitespace(cell);
  return (ReadNumber(cell, '.', scratch) && absl::ascii_isdigit(cell.back())) || ReadTime(cell);
}

/// Rows above the header are a title or notes: they fill fewer cells than the row that follows.
/// What could as well be a short header is taken as the header, so that its rows fail loudly.
size_t FindHeader(const std::vector<Row>& rows, size_t width) {
  size_t header = std::ranges::find_if(rows, &Row::filled) - rows.begin();
  for (size_t next = header + 1; next < rows.size(); ++next) {
    const Row& title = rows[header];
    const Row& row = rows[next];
    if (row.filled == 0) continue;
    const bool set_apart = next > header + 1;
    const bool is_lone =
        title.filled == 1 && (title.cells.size() == 1 || !title.cells[0].empty() || width > 2);
    const bool is_short =
        title.filled + (set_apart ? 0 : 1) < width && (title.cells.size() != width || set_apart);
    const bool row_is_data =
        std::ranges::any_of(row.cells, LooksLikeValue) && row.cells.size() == width;
    const bool is_title = width == 1
                              ? set_apart && next + 1 < rows.size() && rows[next + 1].filled > 0 &&
                                    header == 0 && title.cells[0].contains(' ')
                              : is_lone || is_short || title.cells[0].starts_with("# ");
    // One word above "Smith, John" is the name of a column.
    if (!set_apart && title.cells.size() == 1 && !title.cells[0].contains(' ') &&
        IsPadded(row.cells) && std::ranges::none_of(rows.back().cells, LooksLikeValue))
      break;
    if (!is_title || (row_is_data && (title.cells.size() > 1 || width == 1))) break;
    header = next;
  }
  return header;
}

/// Whether the row after `rows[0]` holds more names, or units: one of the two has gaps or reads
/// as a sentence, and it has no value, but a word where later rows have only values and gaps.
bool HeaderGoesOn(std::span<const Row> rows) {
  if (rows.size() < 4 || std::ranges::any_of(rows[1].cells, LooksLikeValue)) return false;
  const std::vector<std::string>& second = rows[1].cells;
  const bool has_gaps =
      second.size() > 2 && 2 * std::min(rows[0].filled, rows[1].filled) <= second.size() + 1;
  if (!has_gaps && (!IsPadded(rows[0].cells) || IsPadded(second))) return false;
  for (size_t i = 0; i < second.size(); ++i) {
    const auto has_value = [i](const Row& row) {
      return i < row.cells.size() && LooksLikeValue(row.cells[i]);
    };
    const auto has_no_word = [&](const Row& row) {
      return row.filled == 0 || has_value(row) || (i < row.cells.size() && MeansNull(row.cells[i]));
    };
    if (!MeansNull(second[i]) && rows[2].filled > 0 &&
        std::ranges::any_of(rows.subspan(2), has_value) &&
        std::ranges::all_of(rows.subspan(2), has_no_word))
      return true;
  }
  return false;
}

}  // namespace

std::optional<size_t> FindStrayQuote(std::string_view text, char delimiter) {
  const auto parts_cells = [&](size_t at) {
    return at >= text.size() || text[at] == delimiter || text[at] == '\n' || text[at] == '\r';
  };
  for (size_t at = text.find('"'); at != text.npos; at = text.find('"', at + 1)) {
    if (at > 0 && !parts_cells(at - 1)) continue;
    at = text.find('"', at + 1);
    while (at != text.npos && text.substr(at).starts_with("\"\"")) at = text.find('"', at + 2);
    if (at == text.npos) break;
    if (!parts_cells(text.find_first_not_of(" \x1A", at + 1))) return at;
  }
  return std::nullopt;
}

Result<CsvDialect> CsvDialect::Detect(std::string_view head, bool is_whole,
                                      const FileSource& source, const arrow::Schema* table) {
  size_t start = 0;
  for (int64_t line = 0; line < source.skip_rows.value_or(0) && start < head.size(); ++line)
    start = std::min(head.find('\n', start), head.size()) + 1;

  // The best delimiter splits the most rows alike, and a header into names that the table has.
  // A tie goes to the first, as commas are the likeliest to be in text.
  std::string candidates = source.format == "tsv" ? "\t" : "\t;|,";
  if (source.delimiter) candidates = {*source.delimiter};
  std::tuple<size_t, size_t, size_t> best_score;
  CsvDialect dialect;
  bool header_goes_on = false;
  for (const char delimiter : candidates) {
    const std::vector<Row> rows = FirstRows(head, start, is_whole, delimiter);
    const auto [width, count] = UsualWidth(rows);
    if (count == 0) continue;
    const Row& header = source.skip_rows ? *std::ranges::find_if(rows, &Row::filled)
                                         : rows[FindHeader(rows, width)];
    ARROW_RETURN_NOT_OK(CheckColumnCount(std::ssize(header.cells)));
    const size_t known = std::ranges::count_if(header.cells, [&](const std::string& cell) {
      return table != nullptr && table->GetFieldByName(TableName(cell, source, table));
    });
    const std::tuple score(known, header.cells.size() > 1 ? count : 0, header.cells.size());
    if (score <= best_score) continue;
    best_score = score;
    dialect = {Parsing(delimiter), header.cells, header.end};
    header_goes_on = HeaderGoesOn({&header, rows.data() + rows.size()});
  }
  std::vector<std::string>& names = dialect.header;
  if (names.empty())
    return Error(ErrorCode::kInvalidArgument, "it has no header{}",
                 is_whole ? ", and no rows" : " near its start");
  if (!source.skip_rows && std::get<0>(best_score) == 0 && LooksLikeValue(names[0])) {
    return Error(ErrorCode::kInvalidArgument,
                 "what seems its header starts with '{}', which looks like a value; if it is a "
                 "name, set the "
                 "option skip_rows to the number of lines above it, "
                 "and if it is a part of one, set the option delimiter",
                 names[0]);
  }
  // Years and dates are common names of columns, and fractions are not.
  const auto fraction = std::ranges::find_if(names, [](const std::string& name) {
    std::string scratch;
    return name.contains('.') && ReadNumber(absl::StripAsciiWhitespace(name), '.', scratch);
  });
  if (!source.skip_rows && std::get<0>(best_score) == 0 && fraction != names.end()) {
    return Error(ErrorCode::kInvalidArgument,
                 "what seems its header has '{}', which looks like a value; add a header, or if it "
                 "is a name, set the option skip_rows to the number of lines above it",
                 *fraction);
  }
  if (!source.skip_rows && std::get<0>(best_score) == 0 && header_goes_on) {
    return Error(ErrorCode::kInvalidArgument,
                 "its header seems to take two rows; set the option skip_rows to the number of "
                 "lines above the row of names, "
                 "and remove a row of units");
  }
  dialect.padded = IsPadded(names);
  // Files with tabs often have no quoting, and then quotes are text.
  if (dialect.parsing.delimiter == '\t' && FindStrayQuote(head.substr(dialect.rows_start), '\t'))
    dialect.parsing.quoting = false;
  for (std::string& name : names) absl::StripAsciiWhitespace(&name);
  return dialect;
}

}  // namespace ebro
