#pragma once

#include "features/identity_columns.h"
#include "ops/session.h"

namespace ebro {

/// Runs a plan as one statement, which creates the table if the session has none. `data` is null
/// for a table without rows, which then gets `schema`.
Result<WriteReport> RunWrite(const Context& context, Session& session, const SchemaPtr& schema,
                             arrow::RecordBatchReader* data, const WritePlan& plan);

/// The same, with the rows of a stream or of files.
Result<WriteReport> RunWrite(const Context& context, Session& session, const Data& data,
                             const WritePlan& plan);

/// The definition that a plan writes for on some version; null if its mode skips the write.
Result<DefinitionPtr> DefinitionFor(const Context& context, const Location& location,
                                    const Snapshot* base, const arrow::Schema& schema,
                                    const WritePlan& plan);

/// Rows that others have stored, for the definition that a plan made of `before`.
struct StoredRows {
  DefinitionPtr before;
  DefinitionPtr table;
  AddLines files;
  int64_t count = 0;
  IdentityMarks marks;
};

/// Runs a plan for such rows. If the definition has changed since, they are read and stored anew.
Result<WriteReport> CommitStoredRows(const Context& context, Session& session,
                                     const SchemaPtr& schema, StoredRows rows,
                                     const WritePlan& plan);

CommitOptions CommitOptionsOf(const WritePlan& plan);

/// A new table would hide the rows of Parquet files that are in its directory, and its vacuum would
/// delete them. Files that Ebro has written may be a rival's, or left over.
Status CheckHoldsNoRows(const Location& location);

}  // namespace ebro
