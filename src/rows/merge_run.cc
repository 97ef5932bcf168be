#include "rows/merge_run.h"

#include "expr/kernels.h"
#include "rows/partitioned_join.h"

namespace ebro {
namespace {

class MergeRun {
 public:
  MergeRun(const Context& context, const BoundMerge& merge, const MergeSource& source,
           RowEditor& editor)
      : context_(context), merge_(merge), source_(source), editor_(editor) {
    for (const auto* tests : {&merge.on.on_target, &merge.on.on_pairs})
      join_columns_.merge(TopLevelColumnsOf(AllOf(*tests)));
    for (const JoinCondition::Key& key : merge.on.keys)
      join_columns_.merge(TopLevelColumnsOf(key.target));
    join_columns_.erase(join_columns_.lower_bound(merge.first_source), join_columns_.end());
  }

  Result<std::vector<Bound>> JoinInMemory() {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr source_rows, source_.Load(0));
    ARROW_ASSIGN_OR_RAISE(SourceJoin join,
                          SourceJoin::Make(merge_.on, source_rows, merge_.first_source));
    ARROW_RETURN_NOT_OK(merge_.CheckDistinctKeys(join));
    ARROW_ASSIGN_OR_RAISE(const Bound pruning_predicate, join.Reach());
    ARROW_ASSIGN_OR_RAISE(Bound read_predicate, join.Dependence(pruning_predicate));
    ARROW_ASSIGN_OR_RAISE(ScanPlan plan, editor_.Plan(AnyOf(WithUnmatched(pruning_predicate))));
    const auto decide = [&](MorselRows rows, Verdicts& verdicts) -> Status {
      ARROW_ASSIGN_OR_RAISE(SourceJoin::Matches matches, join.Match(context_, rows));
      if (matches.rival)
        ARROW_RETURN_NOT_OK(merge_.CheckDuplicateMatch(join.Describe(*matches.rival)));
      return ApplyClauses(rows, matches.rows, source_rows, std::move(matches.sources), verdicts);
    };
    ARROW_RETURN_NOT_OK(
        editor_.Visit(std::move(plan), join_columns_, source_.GetMeanRowBytes(), decide));
    if (!merge_.not_matched.empty()) ARROW_RETURN_NOT_OK(Insert(source_rows, join.Unmatched()));
    return WithUnmatched(std::move(read_predicate));
  }

  Result<std::vector<Bound>> JoinPartitions() {
    PartitionedJoin join(context_, merge_, source_);
    ARROW_ASSIGN_OR_RAISE(Bound pruning_predicate, join.PartitionSource());
    ARROW_ASSIGN_OR_RAISE(ScanPlan plan,
                          editor_.Plan(AnyOf(WithUnmatched(std::move(pruning_predicate)))));
    ARROW_RETURN_NOT_OK(join.JoinTarget(plan, join_columns_));
    const auto decide = [&](const MorselRows& rows, Verdicts& verdicts) -> Status {
      ARROW_ASSIGN_OR_RAISE(PartitionedJoin::Matches matches, join.GetMatches(rows));
      return ApplyClauses(rows, matches.target_rows, matches.source, std::move(matches.source_rows),
                          verdicts);
    };
    ARROW_RETURN_NOT_OK(editor_.Visit(std::move(plan), {}, source_.GetMeanRowBytes(), decide));
    for (size_t part = 0; part < source_.parts() && !merge_.not_matched.empty(); ++part) {
      const RowList unmatched = join.GetUnmatchedRows(part);
      if (unmatched.empty()) continue;
      ARROW_ASSIGN_OR_RAISE(const BatchPtr source_rows, source_.Load(part));
      ARROW_RETURN_NOT_OK(Insert(source_rows, unmatched));
    }
    return WithUnmatched(AllOf({}));
  }

 private:
  /// Adds the conditions of the clauses for rows that no source row matches.
  std::vector<Bound> WithUnmatched(Bound matched) const {
    std::vector<Bound> conditions = ArgsOf(std::move(matched));
    for (const Clause& clause : merge_.not_matched_by_source)
      conditions.push_back(clause.condition.value_or(AllOf({})));
    return conditions;
  }

  Status ApplyClauses(const MorselRows& rows, const RowList& matched_rows, const BatchPtr& source,
                      RowList source_rows, Verdicts& verdicts) const {
    if (!matched_rows.empty()) {
      verdicts.found_rows = true;
      ARROW_ASSIGN_OR_RAISE(MorselRows matched, rows.Take(matched_rows));
      ARROW_RETURN_NOT_OK(editor_.Apply(
          merge_.matched,
          {std::move(matched), {source, merge_.first_source, std::move(source_rows)}}, verdicts));
    }
    if (merge_.not_matched_by_source.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(MorselRows unmatched, rows.Take(OtherRows(matched_rows, rows.size())));
    return editor_.Apply(merge_.not_matched_by_source, JoinedRows(std::move(unmatched)), verdicts);
  }

  Status Insert(const BatchPtr& source, const RowList& rows) {
    return editor_.Insert(merge_.not_matched, source, merge_.first_source, rows);
  }

  const Context& context_;
  const BoundMerge& merge_;
  const MergeSource& source_;
  RowEditor& editor_;
  std::set<int> join_columns_;  // The table's columns that the condition reads.
};

}  // namespace

Result<std::vector<Bound>> JoinAndEdit(const Context& context, const BoundMerge& merge,
                                       const MergeSource& source, RowEditor& editor) {
  MergeRun run(context, merge, source, editor);
  return source.parts() == 1 ? run.JoinInMemory() : run.JoinPartitions();
}

}  // namespace ebro
