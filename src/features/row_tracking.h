#pragma once

#include "log/snapshot.h"
#include "txn/commit_text.h"

namespace ebro {

inline constexpr const char* kRowTrackingDomain = "delta.rowTracking";

/// That has been given out; -1 if none has. `base` may be null.
Result<int64_t> HighestRowId(const Snapshot* base);

/// Gives the files that lack it the statistic `numRecords`, from their footers.
Status CountRecords(const Context& context, const Location& table, std::vector<DataFile>& files);

/// Names the hidden columns of a table that supports row tracking, if they have no names yet.
Status NameRowIdColumns(const Context& context, const Protocol& protocol,
                        const arrow::Schema& schema, Properties& properties);

/// Restates the files that have no row ids, so that the commit gives them some.
Status BackfillRowIds(const Context& context, const Snapshot& base, ChangeSet& changes);

/// Restates the files that have row ids without them.
Status ClearRowIds(const Context& context, const Snapshot& base, ChangeSet& changes);

}  // namespace ebro
