#pragma once

#include "expr/bound.h"

namespace ebro {

/// The condition of a merge, taken apart by what each conjunct needs.
struct JoinCondition {
  /// Columns from `first_source` on are the source's.
  static JoinCondition Split(Bound condition, int first_source);

  /// Both sides have one type.
  struct Key {
    Bound target;
    Bound source;
    bool matches_null;
  };

  std::vector<Key> keys;
  std::vector<Bound> on_target;
  std::vector<Bound> on_source;
  /// What is tested only for pairs that pass all of the above.
  std::vector<Bound> on_pairs;
};

}  // namespace ebro
