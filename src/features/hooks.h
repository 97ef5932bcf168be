#pragma once

#include "features/identity_columns.h"
#include "txn/commit.h"

namespace ebro {

// What each table feature adds to writes. `kFeatureHooks` lists them. They are called for every
// table, and do nothing for one that does not use the feature.
Status AddCheckConstraints(const Context& context, Pipeline& pipeline);
Status AddColumnDefaults(const Context& context, Pipeline& pipeline);
Status AddGeneratedColumns(const Context& context, Pipeline& pipeline);
Status AddInvariants(const Context& context, Pipeline& pipeline);
Status CheckIcebergCompat(const TableDefinition* before, const TableDefinition& table);
Status StampInCommitTimestamp(const Snapshot* base, const ChangeSet& changes, Stamp& stamp);
Status StampRowIds(const Snapshot* base, const ChangeSet& changes, Stamp& stamp);

/// Adds the stages that new rows go through.
Status AddFeatureStages(const Context& context, Pipeline& pipeline, IdentityMarks& marks);

/// Adds those of them that updated rows go through too, such as constraints.
Status AddRowRules(const Context& context, Pipeline& pipeline);

Status CheckFeatures(const TableDefinition* before, const TableDefinition& table);

Status StampFeatures(const Snapshot* base, const ChangeSet& changes, Stamp& stamp);

}  // namespace ebro
