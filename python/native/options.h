#pragma once

#include <vector>

#include "bridge.h"
#include "ebro/table.h"

// From the plain records of ebro/_options.py to the library's options.
namespace ebro::python {

template <typename T>
T Get(nb::handle record, const char* name) {
  T value;
  if (nb::try_cast(record.attr(name), value)) return value;
  Raise(MakeError(ErrorCode::kInvalidArgument,
                  std::string(name) + " cannot be " + nb::repr(record.attr(name)).c_str()));
}

/// Python holds one by value, as it does every other object of the library's.
struct CatalogHandle {
  std::shared_ptr<Catalog> catalog;
};

OptimizePlan ToOptimizePlan(nb::handle plan);
Engine MakeEngine(nb::handle options);
Connection ToConnection(nb::handle connection);
AsOf ToAsOf(nb::handle as_of);
Query ToQuery(nb::handle query, const Interruptible& call);
ScanOptions ToScanOptions(nb::handle scan, const Interruptible& call);
WritePlan ToWritePlan(nb::handle write);
Filter ToFilter(nb::handle filter);
std::optional<Filter> FilterIfAny(nb::handle filter);
CommitRange ToCommitRange(nb::handle start, nb::handle end);
FeedOptions ToFeedOptions(nb::handle feed, const Interruptible& call);
CommitOptions ToCommitOptions(nb::handle commit);
UpdatePlan ToUpdatePlan(nb::handle update);
MergePlan ToMergePlan(nb::handle merge);
KeyedMergePlan ToKeyedMergePlan(nb::handle merge);
ChangesPlan ToChangesPlan(nb::handle changes);
FileSource ToFileSource(nb::handle files);
Alteration ToAlteration(nb::handle change);

std::string FromBytes(nb::handle bytes);

}  // namespace ebro::python
