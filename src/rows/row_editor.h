#pragma once

#include "features/change_data.h"
#include "rows/clause.h"
#include "write/file_rewriter.h"

namespace ebro {

/// What the clauses of a statement make of one morsel. Made on any thread.
struct Verdicts {
  struct Update {
    std::vector<int64_t> positions;
    /// Whether the rows leave their file, and are written as new ones.
    bool moves = false;
    /// These follow the schema, with the row ids. A column that nobody needs is null.
    arrow::ArrayVector before;
    arrow::ArrayVector changed;
    arrow::ArrayVector after;
  };

  /// Whether the result depends on a row here, changed or not.
  bool found_rows = false;
  RowSet deleted;
  std::vector<Update> updates;
};

struct RowCounts {
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
};

/// The one path of changed rows. It gathers verdicts, and then drops, masks or rewrites each file
/// that has some. Beyond the budget, it holds only a bitmap for each of those files.
class RowEditor {
 public:
  /// Decides on the rows of a morsel, by calling `Apply`. Runs on many threads, and may run
  /// again on fewer rows.
  using Decide = std::function<Status(MorselRows, Verdicts&)>;

  /// `clauses` are those for the table's rows. A dry run stores nothing.
  static Result<std::unique_ptr<RowEditor>> Make(const Context& context, const Snapshot& base,
                                                 const DefinitionPtr& table,
                                                 const std::vector<const Clause*>& clauses,
                                                 bool dry_run);

  /// The files in which `condition` may hold.
  Result<ScanPlan> Plan(const Bound& condition);

  /// Deletes every row of a plan's files, without reading them.
  Status DropFiles(const ScanPlan& plan);

  /// Is called once, before any insert. `decide` may read `columns`, and whatever the clauses need.
  /// It may join each row to about `source_bytes` of a source.
  Status Visit(ScanPlan plan, const std::set<int>& columns, int64_t source_bytes,
               const Decide& decide);

  /// Gives each row to the first clause that holds for it. Thread-safe.
  Status Apply(const Clauses& clauses, JoinedRows rows, Verdicts& verdicts) const;

  /// Gives each of some rows of a source to the first clause that holds for it.
  Status Insert(const Clauses& clauses, const BatchPtr& source, int first_source_column,
                std::span<const uint32_t> source_rows);

  Result<ChangeSet> Finish();

  const RowCounts& counts() const { return counts_; }

  /// For a result that depends on the rows that meet any of `conditions`.
  ReadSet Reads(std::vector<Bound> conditions) const;

 private:
  struct Touched {
    FileEdit edit;
    std::optional<RowSet> deleted;  // Those of its gone rows that have not moved. Unset means all.
  };

  enum class Fate : uint8_t { kDrop, kMask, kRewrite };

  RowEditor(const Context& context, const Snapshot& base, DefinitionPtr table,
            DefinitionPtr with_ids, bool dry_run);

  Result<Verdicts::Update> Update(const Clause& clause, JoinedRows& rows) const;
  Status InsertRows(arrow::ArrayVector columns, int64_t row_count);
  Status Record(const OpenFile& file, const Verdicts& verdicts);
  Fate FateOf(const Touched& touched) const;
  bool NeedsChangeFiles() const;
  Status CaptureDeletes(ChangeCapture& capture) const;
  Status MaskFiles(std::vector<FileEdit> edits, ChangeSet& changes) const;

  const Context& context_;
  const Snapshot& base_;
  const DefinitionPtr table_;
  const DefinitionPtr with_ids_;
  const bool dry_run_;
  const bool masks_;
  std::set<int> all_columns_;   // Of `with_ids_`.
  std::set<int> columns_;       // Those that the clauses may need.
  int64_t constant_bytes_ = 0;  // The most that a clause adds to a row.

  std::map<std::string, Touched> touched_;  // By path.
  std::set<std::string> files_read_;
  RowCounts counts_;
  Spool patches_;
  DefinitionPtr stored_as_;  // New rows need the hidden columns only if some are updated ones.
  std::unique_ptr<RowSink> sink_;
  std::unique_ptr<ChangeCapture> capture_;
};

}  // namespace ebro
