#include "log/json_log.h"

#include <deque>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <arrow/array.h>

#include "base/json_columns.h"

namespace ebro {
namespace {

using Visit = std::function<Status(std::string_view, std::string_view)>;

Status VisitLine(std::string_view line, const Visit& visit) {
  if (line.size() > kLongestLogLine)
    return Error(ErrorCode::kCorruptTable, "a line is longer than {} MiB", kLongestLogLine >> 20);
  // Nearly every line starts as {"kind":{ and needs no parsing to tell what it is.
  if (const size_t end = line.find('"', 2);
      line.starts_with("{\"") && end != line.npos && line.substr(end).starts_with("\":{")) {
    return visit(line.substr(2, end - 2), line);
  }
  ARROW_ASSIGN_OR_RAISE(const Json json, Json::Parse(line));
  if (!json.is_object()) return Error(ErrorCode::kCorruptTable, "a line is not a JSON object");
  for (const Json& member : json.children()) {
    if (member.is_object()) ARROW_RETURN_NOT_OK(visit(member.key(), line));
  }
  return Status::OK();
}

Status CheckActionCount(std::span<const std::string_view> lines) {
  std::string_view info = lines.empty() ? "" : lines[0];
  if (!info.starts_with(R"({"commitInfo":)") || !absl::ConsumeSuffix(&info, "}}"))
    return Status::OK();
  const size_t digits = info.rfind(':') + 1;
  size_t count = 0;
  if (!info.substr(0, digits - 2).ends_with(kActionCount) ||
      !absl::SimpleAtoi(info.substr(digits), &count) || count < lines.size())
    return Status::OK();
  return Error(ErrorCode::kCorruptTable, "it is cut short, after {} of its {} actions",
               lines.size() - 1, count);
}

/// The lines point into `text`, which gets its padding.
Status VisitText(std::string& text, const Visit& visit, Order order = Order::kForward) {
  const size_t size = text.size();
  text.append(JsonColumns::kPadding, ' ');
  std::vector<std::string_view> lines =
      absl::StrSplit(std::string_view(text.data(), size), '\n', absl::SkipWhitespace());
  // Lines that nobody asks for are not parsed, yet a file that was cut short must be noticed.
  if (!lines.empty() && text[size - 1] != '\n') ARROW_RETURN_NOT_OK(Json::Parse(lines.back()));
  ARROW_RETURN_NOT_OK(CheckActionCount(lines));
  if (order == Order::kBackward) std::ranges::reverse(lines);
  for (const std::string_view line : lines)
    ARROW_RETURN_NOT_OK(VisitLine(absl::StripAsciiWhitespace(line), visit));
  return Status::OK();
}

Status InLogFile(const Status& status, std::string_view name) {
  return status.ok() ? status : Annotate(status, fmt::format("{}/{}", kLogDirectory, name));
}

/// A compaction should hold one action for each key. Some hold all of their commits' instead, the
/// newest first, so they are read from the end.
Status VisitEntry(const Location& table, const LogEntry& entry, std::string& text,
                  const Visit& visit) {
  ARROW_ASSIGN_OR_RAISE(text, ReadLogFile(table, entry.file.name));
  if (absl::StripAsciiWhitespace(text).empty())
    return InLogFile(Error(ErrorCode::kCorruptTable, "it is empty"), entry.file.name);
  const Order order = entry.first_version < entry.last_version ? Order::kBackward : Order::kForward;
  return InLogFile(VisitText(text, visit, order), entry.file.name);
}

/// Splits entries into runs that are worth a task each, and runs `read` on them in parallel.
template <typename T>
Result<std::vector<T>> MapRuns(const Context& context, const Location& table,
                               std::span<const LogEntry> entries,
                               const std::function<Result<T>(std::span<const LogEntry>)>& read) {
  constexpr int64_t kRunBytes = 2 << 20;
  constexpr int64_t kCostOfAFile = 16 << 10;
  std::vector<std::span<const LogEntry>> runs;
  for (size_t count = 0; !entries.empty(); entries = entries.subspan(std::exchange(count, 0))) {
    for (int64_t bytes = 0; count < entries.size() && bytes < kRunBytes; ++count)
      bytes += entries[count].file.size + kCostOfAFile;
    runs.push_back(entries.first(count));
  }
  // More at once would push each other's files out of a remote log's cache.
  const size_t at_once = table.is_remote() ? 4 : runs.size();
  std::vector<T> results;
  for (size_t first = 0; first < runs.size(); first += at_once) {
    ARROW_ASSIGN_OR_RAISE(
        auto more, context.Map<T>(std::min(at_once, runs.size() - first), kRunBytes, [&](size_t i) {
          if (table.is_remote()) PrefetchLogFiles(context, table, FilesOf(runs[first + i]));
          return read(runs[first + i]);
        }));
    std::ranges::move(more, std::back_inserter(results));
  }
  return results;
}

Result<FileBatch> Finish(JsonColumns& columns) {
  ARROW_ASSIGN_OR_RAISE(auto rows, columns.Finish());
  if (rows->null_count() > 0 || rows->field(0)->null_count() > 0) {
    return Error(ErrorCode::kCorruptTable, "an add or remove action in the log has no path");
  }
  return FileBatch(std::move(rows));
}

struct FileLine {
  std::string_view text;
  bool is_add;
  const LogEntry* entry;
};

Result<FileActions> ParseFileLines(std::span<const FileLine> lines, Detail detail) {
  ARROW_ASSIGN_OR_RAISE(JsonColumns columns, JsonColumns::Make(FileBatch::TypeAt(detail)));
  std::vector<bool> is_add;
  for (const FileLine& line : lines) {
    is_add.push_back(line.is_add);
    ARROW_RETURN_NOT_OK(InLogFile(columns.AppendMember(line.text, line.is_add ? "add" : "remove"),
                                  line.entry->file.name));
  }
  ARROW_ASSIGN_OR_RAISE(FileBatch rows, Finish(columns));
  return FileActions{std::move(rows), std::move(is_add)};
}

/// A large commit is parsed in parts, at once.
Result<std::vector<FileActions>> ReadRun(const Context& context, const Location& table,
                                         std::span<const LogEntry> run, Detail detail) {
  constexpr size_t kPartBytes = 1 << 20;
  std::deque<std::string> texts;
  std::vector<FileLine> lines;
  size_t bytes = 0;
  for (const LogEntry& entry : run) {
    ARROW_RETURN_NOT_OK(VisitEntry(table, entry, texts.emplace_back(), [&](auto kind, auto line) {
      if (kind == "add" || kind == "remove") lines.push_back({line, kind == "add", &entry});
      return Status::OK();
    }));
    bytes += texts.back().size();
  }
  const size_t parts = std::max<size_t>(1, bytes / kPartBytes);
  return context.Map<FileActions>(parts, static_cast<int64_t>(bytes), [&](size_t i) {
    return ParseFileLines(
        std::span(lines).first(lines.size() * (i + 1) / parts).subspan(lines.size() * i / parts),
        detail);
  });
}

}  // namespace

Status VisitActions(const Location& table, const std::string& name, const Visit& visit,
                    Order order) {
  ARROW_ASSIGN_OR_RAISE(std::string text, ReadLogFile(table, name));
  return InLogFile(VisitText(text, visit, order), name);
}

Result<Json> ParseAction(std::string_view kind, std::string_view line) {
  ARROW_ASSIGN_OR_RAISE(const Json json, Json::Parse(line));
  return auto(json[kind]);
}

bool IsTableAction(std::string_view kind) {
  return kind == "protocol" || kind == "metaData" || kind == "txn" || kind == "domainMetadata";
}

Result<TableActions> ReadTableActions(const Context& context, const Location& table,
                                      std::span<const LogEntry> entries) {
  const auto read = [&](std::span<const LogEntry> run) -> Result<TableActions> {
    TableActions actions;
    std::string text;
    for (const LogEntry& entry : run) {
      ARROW_RETURN_NOT_OK(VisitEntry(table, entry, text, [&](auto kind, auto line) -> Status {
        if (!IsTableAction(kind)) return Status::OK();
        ARROW_ASSIGN_OR_RAISE(const Json action, ParseAction(kind, line));
        return actions.Apply(kind, action);
      }));
    }
    return actions;
  };
  ARROW_ASSIGN_OR_RAISE(const auto runs, MapRuns<TableActions>(context, table, entries, read));
  TableActions actions;
  for (const TableActions& run : runs) actions.Apply(run);
  return actions;
}

Result<Json> ReadCommitInfo(const Location& table, const std::string& name) {
  Json info;
  ARROW_RETURN_NOT_OK(VisitActions(table, name, [&](auto kind, auto line) {
    return kind == "commitInfo" ? ParseAction(kind, line).Value(&info) : Status::OK();
  }));
  return info;
}

Result<std::vector<FileActions>> ReadFileActions(const Context& context, const Location& table,
                                                 std::span<const LogEntry> entries, Detail detail) {
  ARROW_ASSIGN_OR_RAISE(auto runs,
                        MapRuns<std::vector<FileActions>>(context, table, entries, [&](auto run) {
                          return ReadRun(context, table, run, detail);
                        }));
  std::vector<FileActions> all;
  for (auto& parts : runs) std::ranges::move(parts, std::back_inserter(all));
  return all;
}

Result<FileBatch> ToFileBatch(const std::vector<DataFile>& files) {
  JsonWriter lines;
  for (const DataFile& file : files) WriteAddLine(file, /*data_change=*/true, lines);
  ARROW_ASSIGN_OR_RAISE(JsonColumns columns, JsonColumns::Make(FileBatch::TypeAt(Detail::kAll)));
  std::string text = lines.Finish();
  ARROW_RETURN_NOT_OK(
      VisitText(text, [&](auto kind, auto line) { return columns.AppendMember(line, kind); }));
  return Finish(columns);
}

}  // namespace ebro
