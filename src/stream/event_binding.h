#pragma once

#include "stream/key_identity.h"
#include "stream/timeline.h"

namespace ebro {

inline constexpr const char* kValidFrom = "_valid_from";
inline constexpr const char* kValidTo = "_valid_to";

/// How change events of some schema go into a table.
struct EventBinding {
  static Result<EventBinding> Make(const Context& context, const Snapshot& base,
                                   const arrow::Schema& events, const ChangesPlan& plan);

  /// Events as the layout has them. Fails for a null sequence.
  Result<arrow::ArrayVector> LayOut(const Context& context, const arrow::RecordBatch& events) const;

  /// That of the rows which a timeline yields.
  SchemaPtr RowSchema() const;

  /// Fails if the events lack a column, and so can only be deletes.
  Status CheckWholeRows() const;

  /// The parts of the sequence in `_valid_from` or `_valid_to`, given that column of a relation.
  std::vector<Bound> PartsOf(int column) const;

  /// With the columns that the plan adds.
  DefinitionPtr table;
  EventLayout layout;
  std::optional<Bound> is_delete;
  /// For each column of a laid-out event, where the given ones have it; for the layout's, where the
  /// table does.
  std::vector<int> in_events;
  std::vector<int> in_table;
  /// In the table: the sequence's columns or, for a history, `_valid_from` and `_valid_to`.
  std::vector<int> ordering;
  KeyIdentity identity;
};

}  // namespace ebro
