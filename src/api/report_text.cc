#include "ebro/report_text.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/datetime.h"
#include "base/wording.h"

namespace ebro {
namespace {

class Lines {
 public:
  template <typename... Args>
  void Add(fmt::format_string<Args...> format, Args&&... args) {
    text += Printable(fmt::format(format, std::forward<Args>(args)...)) + "\n";
  }

  /// Only the first few of a long list.
  template <typename Item, typename Show>
  void AddSome(const std::vector<Item>& items, Show show) {
    constexpr size_t kMost = 20;
    for (const Item& item : std::span(items).first(std::min(kMost, items.size())))
      Add("  {}", show(item));
    if (items.size() > kMost) Add("  and {} more", fmt::group_digits(items.size() - kMost));
  }

  void AddSchema(const std::vector<std::string>& changes) {
    for (const std::string& change : changes) Add("Schema: {}", change);
  }

  std::string text;
};

std::string Ending(bool dry_run, int64_t version) {
  return dry_run ? "Nothing was changed." : fmt::format("The table is at version {}.", version);
}

std::string Files(int64_t count, int64_t bytes) {
  return fmt::format("{} ({})", Counted(count, "file"), FormatBytes(bytes));
}

std::string Skipped(const Explanation::Counts& counts) {
  std::vector<std::string> parts;
  for (const auto& [count, noun] :
       {std::pair(counts.partitions, "partition"), std::pair(counts.files, "file"),
        std::pair(counts.row_groups, "row group"), std::pair(counts.pages, "page")}) {
    if (count > 0) parts.push_back(Counted(count, noun));
  }
  return parts.empty() ? "nothing" : fmt::to_string(fmt::join(parts, ", "));
}

void AddHistogram(const Health& report, Lines& lines) {
  constexpr int64_t kWidth = 30;
  const int64_t most = std::ranges::max(report.file_sizes, {}, &Health::SizeClass::files).files;
  for (const auto& [below, files] : report.file_sizes) {
    const std::string bar((files * kWidth + most - 1) / std::max<int64_t>(1, most), '#');
    lines.Add("  {:<14}{:>9}{}{}", below ? "under " + FormatBytes(*below) : "larger",
              fmt::format("{}", fmt::group_digits(files)), files > 0 ? " " : "",
              files > 0 ? bar : "");
  }
}

}  // namespace

std::string ToText(const OptimizeReport& report) {
  if (report.files_removed == 0) return "There is nothing to rewrite.\n";
  return fmt::format(
      "{} {}{}{}{}. {}\n", report.dry_run ? "Would rewrite" : "Rewrote",
      Files(report.files_removed, report.bytes_removed),
      report.partitions > 0 ? " in " + Counted(report.partitions, "partition") : "",
      report.dry_run ? "" : " as " + Files(report.files_added, report.bytes_added),
      report.rows_purged > 0 ? ", without " + Counted(report.rows_purged, "masked row") : "",
      Ending(report.dry_run, report.version));
}

std::string ToText(const VacuumReport& report) {
  if (report.files.empty()) return "There is nothing to delete.\n";
  Lines lines;
  lines.Add("{} {}{}. {}", report.dry_run ? "Would delete" : "Deleted",
            Files(std::ssize(report.files), report.bytes_freed),
            report.directories_removed > 0
                ? " and " + Counted(report.directories_removed, "directory", "directories")
                : "",
            Ending(report.dry_run, report.version));
  if (report.dry_run) lines.AddSome(report.files, std::identity());
  return lines.text;
}

std::string ToText(const CleanLogReport& report) {
  return fmt::format("{} {} of the log. It {} at version {}.\n",
                     report.dry_run ? "Would delete" : "Deleted",
                     Files(report.files_deleted, report.bytes_freed),
                     report.dry_run ? "would begin" : "begins", report.earliest_version);
}

std::string ToText(const CompactLogReport& report) {
  if (report.actions == 0) return "There is nothing to compact.\n";
  return fmt::format("{} versions {} to {} into {}.\n",
                     report.dry_run ? "Would compact" : "Compacted", report.first_version,
                     report.last_version, Counted(report.actions, "action"));
}

std::string ToText(const DropFeatureReport& report) {
  const Protocol& protocol = report.protocol;
  Lines lines;
  lines.Add("{} {}, {} {}. {}", report.dry_run ? "Would drop" : "Dropped", report.feature,
            report.dry_run ? "and rewrite" : "and rewrote", Counted(report.files_rewritten, "file"),
            Ending(report.dry_run, report.version));
  lines.Add("Protocol: reader {}, writer {}{}{}", protocol.min_reader_version,
            protocol.min_writer_version, protocol.writer_features.empty() ? "" : ", with ",
            fmt::join(protocol.writer_features, ", "));
  return lines.text;
}

std::string ToText(const RestoreReport& report) {
  if (report.discarded.empty()) return "There is nothing to undo.\n";
  Lines lines;
  lines.Add("{} {}:", report.dry_run ? "Would discard" : "Discarded",
            Counted(std::ssize(report.discarded), "commit"));
  lines.AddSome(report.discarded, [](const HistoryEntry& it) {
    const int64_t micros = std::clamp(it.timestamp_ms, INT64_MIN / 1000, INT64_MAX / 1000) * 1000;
    return fmt::format("{}  {}Z  {}", it.version, FormatTimestamp(micros, 'T', 0), it.operation);
  });
  lines.AddSchema(report.schema_changes);
  for (const auto& [app_id, version] : report.app_transactions)
    lines.Add("Application {}: back to version {}", app_id, version);
  lines.Add("{} {} back, in place of {}. {}", report.dry_run ? "Would put" : "Put",
            Counted(report.rows_inserted, "row"), Counted(report.rows_deleted, "row"),
            Ending(report.dry_run, report.version));
  return lines.text;
}

std::string ToText(const NewTableReport& report) {
  Lines lines;
  if (report.dry_run) lines.AddSchema(report.schema_changes);
  lines.Add("{} a table at {}, with {} in {}. {}", report.dry_run ? "Would make" : "Made",
            report.location, Counted(report.rows, "row"), Files(report.files, report.bytes),
            report.dry_run
                ? "Nothing was changed."
                : (report.bytes_copied > 0 ? "The files are copies." : "Nothing was copied."));
  return lines.text;
}

std::string ToText(const Diff& report) {
  Lines lines;
  lines.AddSchema(report.schema_changes);
  for (const auto& [key, change] : report.property_changes)
    lines.Add("Property: {} from {} to {}", key, change.before.value_or("unset"),
              change.after.value_or("unset"));
  lines.Add("From version {} to {}: {} inserted, {} updated and {} deleted. Read {}.",
            report.from_version, report.to_version, Counted(report.rows_inserted, "row"),
            fmt::group_digits(report.rows_updated), fmt::group_digits(report.rows_deleted),
            Counted(report.files_read, "file"));
  return lines.text;
}

std::string ToText(const Explanation& report) {
  Lines lines;
  const auto level = [&](const char* name, int64_t Explanation::Counts::* count) {
    if (report.considered.*count == 0) return;
    lines.Add("{:<12}skips {} of {}", name, fmt::group_digits(report.skipped.*count),
              fmt::group_digits(report.considered.*count));
  };
  level("Partitions", &Explanation::Counts::partitions);
  level("Files", &Explanation::Counts::files);
  level("Row groups", &Explanation::Counts::row_groups);
  level("Pages", &Explanation::Counts::pages);
  lines.Add("{:<12}tests {}", "Rows", fmt::group_digits(report.rows_to_test));
  for (const Explanation::Part& part : report.parts) {
    lines.Add("");
    lines.Add("{}", part.condition);
    lines.Add("  skips {}", Skipped(part.skipped));
    if (!part.why.empty()) lines.Add("  {}", part.why);
  }
  return lines.text;
}

std::string ToText(const Health& report) {
  Lines lines;
  lines.Add("Version {}: {} in {}{}", report.version, Counted(report.rows, "row"),
            Files(report.files, report.bytes),
            report.partitions > 0 ? ", " + Counted(report.partitions, "partition") : "");
  if (report.files > 0) AddHistogram(report, lines);
  lines.Add("{:<13}{} ({:.1f}%)", "Masked rows", fmt::group_digits(report.masked_rows),
            100.0 * report.masked_rows / std::max<int64_t>(1, report.rows + report.masked_rows));
  lines.Add("{:<13}{}, {} since the last checkpoint", "Log", Counted(report.commits, "commit"),
            fmt::group_digits(report.commits_since_checkpoint));
  for (const auto& [column, depth] : report.overlap)
    lines.Add("{:<13}a value of {} may be in {:.1f} files", "Overlap", column, depth);
  lines.Add("{:<13}{}", "Reclaimable", FormatBytes(report.reclaimable_bytes));
  std::vector<std::string_view> able;
  for (const Health::Reader& reader : report.readers) {
    if (reader.lacks.empty()) able.push_back(reader.name);
  }
  lines.Add("{:<13}{}", "Opens in", fmt::join(able, ", "));
  for (const Health::Reader& reader : report.readers) {
    if (!reader.lacks.empty())
      lines.Add("{:<13}{}, which lacks {}", "Not in", reader.name, fmt::join(reader.lacks, ", "));
  }
  lines.Add("");
  if (report.findings.empty()) lines.Add("There is nothing to mend.");
  for (const Health::Finding& finding : report.findings) {
    lines.Add("* {}", finding.problem);
    lines.Add("  {}", finding.command);
  }
  return lines.text;
}

std::string ToText(const FollowReport& report) {
  const std::string done = report.batches == 0
                               ? "There is nothing new."
                               : fmt::format("Inserted {}, updated {} and deleted {}, in {}.",
                                             Counted(report.rows_inserted, "row"),
                                             fmt::group_digits(report.rows_updated),
                                             fmt::group_digits(report.rows_deleted),
                                             Counted(report.batches, "batch", "batches"));
  if (report.source_version < 0) return done + "\n";
  return fmt::format("{} The target has the source up to version {}.\n", done,
                     report.source_version);
}

std::string ToText(const Verification& report) {
  Lines lines;
  lines.Add(
      "Checked the log and {}: {}{}", Counted(report.files_checked, "file"),
      report.problems.empty() ? "no problems" : Counted(std::ssize(report.problems), "problem"),
      report.problems.empty() ? "." : ":");
  lines.AddSome(report.problems,
                [](const Verification::Problem& it) { return it.file + ": " + it.detail; });
  if (report.files_lost == 0) return lines.text;
  const std::string rows =
      report.rows_lost ? Counted(*report.rows_lost, "row") : "rows that the log does not count";
  if (std::ranges::any_of(report.problems, &Verification::Problem::repaired)) {
    lines.Add("Dropped {} with {}. {}", Counted(report.files_lost, "file"), rows,
              Ending(false, report.version));
  } else {
    lines.Add("A repair would drop {}, and lose {}.", Counted(report.files_lost, "file"), rows);
  }
  return lines.text;
}

}  // namespace ebro
