#pragma once

#include <map>

#include "log/snapshot.h"

namespace ebro {

/// How far the identity columns of some definitions have come.
class IdentityRanges {
 public:
  void Note(const Metadata& metadata);

  /// The schema of `past`, with each watermark as far as it has ever been.
  std::string Raise(const TableDefinition& past) const;

 private:
  // The least and the greatest. A column goes by both of its names, as either may have changed.
  std::map<std::string, std::pair<int64_t, int64_t>> ranges_;
};

/// The definition of `past`, as far as it can follow that of `base`: no feature leaves the
/// protocol, and no counter that keeps values unique goes back.
Result<DefinitionPtr> RestoredDefinition(const Context& context, const Snapshot& base,
                                         const Snapshot& past, const IdentityRanges& since);

/// Whether actions make another definition of `table`, in more than its identity watermarks.
bool Redefines(const TableActions& actions, const TableDefinition& table);

}  // namespace ebro
