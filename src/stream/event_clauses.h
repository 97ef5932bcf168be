#pragma once

#include "rows/merge_run.h"
#include "stream/event_binding.h"

namespace ebro {

/// The merge that takes a timeline's rows into the table. The binding and `marks` must outlive it.
Result<BoundMerge> BindEventMerge(const Context& context, const EventBinding& binding,
                                  IdentityMarks& marks);

}  // namespace ebro
