#include "rows/bound_merge.h"

namespace ebro {
namespace {

Status MakeDuplicateKeyError(const std::string& source_row) {
  return Error(ErrorCode::kInvalidArgument,
               "the source has more than one row with {}; keep only one for each key", source_row);
}

}  // namespace

std::vector<const Clause*> BoundMerge::TargetClauses() const {
  std::vector<const Clause*> clauses;
  for (const Clauses* kind : {&matched, &not_matched_by_source}) {
    for (const Clause& clause : *kind) clauses.push_back(&clause);
  }
  return clauses;
}

Status BoundMerge::CheckDuplicateMatch(const std::string& source_row) const {
  const bool only_inserts = matched.empty() && not_matched_by_source.empty();
  const bool only_deletes = matched.size() == 1 && !matched[0].condition &&
                            matched[0].action() == Clause::Action::kDelete;
  if (only_inserts || only_deletes) return Status::OK();
  return Error(ErrorCode::kInvalidArgument,
               "more than one source row matches the same row of the table, one of them with {}; "
               "remove the duplicates from the source, or narrow the condition",
               source_row);
}

Status BoundMerge::CheckDistinctKeys(const SourceJoin& join) const {
  if (!needs_distinct_keys) return Status::OK();
  for (const uint32_t row : join.index().distinct()) {
    if (join.index().Next(row) != KeyIndex::kNone) return MakeDuplicateKeyError(join.Describe(row));
  }
  return Status::OK();
}

Status BoundMerge::CheckDistinctKeys(const SourceJoin& join,
                                     const arrow::RecordBatch& other_rows) const {
  if (!needs_distinct_keys) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto keys, SourceJoin::KeysOf(on, other_rows, first_source));
  ARROW_ASSIGN_OR_RAISE(const auto hits, join.index().Find(keys, other_rows.num_rows()));
  return hits.rows.empty() ? Status::OK() : MakeDuplicateKeyError(join.Describe(hits.sources[0]));
}

}  // namespace ebro
