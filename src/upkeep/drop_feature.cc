#include "upkeep/drop_feature.h"

#include <algorithm>

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <arrow/type.h>

#include "base/suggest.h"
#include "features/row_tracking.h"
#include "log/checkpoint_writer.h"
#include "ops/alter.h"
#include "ops/define.h"
#include "protocol/deletion_vector.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"
#include "scan/scanner.h"
#include "upkeep/layout.h"
#include "upkeep/optimize.h"
#include "write/row_sink.h"

namespace ebro {
namespace {

constexpr const char* kProtection = "checkpointProtection";

/// What a feature leaves in a table's definition. Whatever else turns it on must be gone already.
struct Traces {
  std::vector<std::string_view> properties;
  std::vector<std::string_view> field_metadata;
  const char* domain = nullptr;
  bool needs_purge = false;
};

Traces TracesOf(std::string_view feature) {
  using namespace property;
  static const std::map<std::string_view, Traces> known = {
      {"appendOnly", {{kAppendOnly}}},
      {"changeDataFeed", {{kChangeDataFeed}}},
      {kProtection, {{kProtectedBefore}}},
      {"clustering", {.domain = kClusteringDomain}},
      {"columnMapping",
       {{kColumnMapping, kMaxColumnId}, {kColumnIdKey, kPhysicalNameKey, kNestedIdsKey}}},
      {"deletionVectors", {.properties = {kDeletionVectors}, .needs_purge = true}},
      {"icebergCompatV1", {{kIcebergV1}}},
      {"icebergCompatV2", {{kIcebergV2}}},
      {"inCommitTimestamp",
       {{kInCommitTimestamps, kInCommitTimestampsSince, kInCommitTimestampsSinceTime}}},
      {"rowTracking",
       {{kRowTracking, kRowTrackingSuspended, kRowIdColumn, kRowVersionColumn},
        {},
        kRowTrackingDomain}},
      {"typeWidening", {{kTypeWidening}, {kTypeChangesKey}, nullptr, true}},
      {"v2Checkpoint", {{kCheckpointPolicy}}},
  };
  const auto found = known.find(absl::StripSuffix(feature, "-preview"));
  return found == known.end() ? Traces() : found->second;
}

class Drop {
 public:
  Drop(const Context& context, TableLog& log, std::string feature)
      : context_(context),
        log_(log),
        session_(log),
        feature_(std::move(feature)),
        traces_(TracesOf(feature_)) {}

  Result<DropFeatureReport> Run(const Snapshot& base, bool dry_run) {
    ARROW_ASSIGN_OR_RAISE(const DefinitionPtr table, Without(base));
    report_ = {base.version(), feature_, 0, table->protocol, dry_run};
    if (dry_run) return Estimate(base);
    if (traces_.needs_purge || feature_ == "v2Checkpoint") ARROW_RETURN_NOT_OK(TurnOff(base));
    if (traces_.needs_purge) {
      ARROW_ASSIGN_OR_RAISE(const OptimizeReport purged,
                            RunPurge(context_, log_, std::nullopt, {}));
      report_.files_rewritten = purged.files_removed;
    }
    if (Unmaps(base)) ARROW_RETURN_NOT_OK(Commit(&Drop::Unmap));
    // An old reader must never need the commits that used the feature. Spark's tries three
    // checkpoints before it gives up.
    for (int barrier = 0; IsReaderFeature(feature_) && barrier < 3; ++barrier) {
      ARROW_RETURN_NOT_OK(Commit(&Drop::Barrier));
      ARROW_RETURN_NOT_OK(Checkpoint());
    }
    ARROW_RETURN_NOT_OK(Commit(&Drop::Lower));
    if (IsReaderFeature(feature_)) ARROW_RETURN_NOT_OK(Checkpoint());
    return report_;
  }

 private:
  Status InUse(std::string_view why) const {
    return Error(ErrorCode::kInvalidArgument, "{} cannot be dropped, as {}", feature_, why);
  }

  bool Unmaps(const Snapshot& base) const {
    return feature_ == "columnMapping" && base.table()->mapping != ColumnMapping::kNone;
  }

  Status CheckUnused(const Snapshot& base) const {
    const TableDefinition& table = *base.table();
    if (feature_ == "domainMetadata") {
      for (const char* other : {"rowTracking", "clustering"}) {
        if (Supports(table.protocol, other)) return InUse(fmt::format("{} needs it", other));
      }
      if (!base.actions().domains.empty())
        return InUse(
            fmt::format("the table has the domain '{}'", base.actions().domains.begin()->first));
    }
    if (feature_.starts_with("variant") &&
        AnyField(table.schema->fields(), [](auto& field) { return IsVariant(*field.type()); }))
      return InUse("a column is a variant");
    if (Unmaps(base) && AnyField(table.schema->fields(), [](auto& field) {
          return field.name().find_first_of(" ,;{}()\n\t=") != std::string::npos;
        }))
      return InUse("Spark needs it for a name with a space or one of ,;{}()=; rename that column");
    if (feature_ != kProtection) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Listing listing, Listing::Read(base.location(), 0));
    const int64_t boundary =
        IntegerProperty(table.properties(), property::kProtectedBefore).value_or(0);
    if (!listing.commits.empty() && listing.commits.begin()->first >= boundary) return Status::OK();
    return InUse(
        fmt::format("the log still has the commits before version {}; clean them first", boundary));
  }

  /// The definition that has no trace of the feature, with a protocol of these features.
  Result<DefinitionPtr> Scrubbed(const Snapshot& base, Protocol protocol) const {
    TableDefinition before = *base.table();
    before.protocol = std::move(protocol);
    Draft draft = Draft::Of(before);
    for (const std::string_view key : traces_.properties)
      draft.metadata.properties.erase(std::string(key));
    for (FieldPtr& column : draft.columns) {
      column = MapFields(column, [&](FieldPtr field) {
        for (const std::string_view key : traces_.field_metadata)
          field = WithMetadata(field, key, std::nullopt);
        return field;
      });
    }
    return Settle(context_, &before, std::move(draft),
                  Unmaps(base) ? OldFiles::kGo : OldFiles::kStay);
  }

  Result<DefinitionPtr> Without(const Snapshot& base) const {
    ARROW_RETURN_NOT_OK(CheckChangeable(&base));
    ARROW_RETURN_NOT_OK(CheckUnused(base));
    std::vector<std::string> features = FeaturesOf(base.table()->protocol);
    std::erase(features, feature_);
    if (IsReaderFeature(feature_) && !Supports(base.table()->protocol, kProtection))
      features.emplace_back(kProtection);
    ARROW_ASSIGN_OR_RAISE(DefinitionPtr table, Scrubbed(base, ProtocolOf(std::move(features))));
    if (!Supports(table->protocol, feature_)) return table;
    return InUse("a column, a constraint or another feature uses it; remove that first");
  }

  Result<DropFeatureReport> Estimate(const Snapshot& base) {
    if (traces_.needs_purge) {
      ARROW_ASSIGN_OR_RAISE(const Layout layout, PlanPurge(context_, base, std::nullopt));
      report_.files_rewritten = std::ssize(layout.bins);
    } else if (Unmaps(base)) {
      ARROW_ASSIGN_OR_RAISE(const auto state, base.Files(context_, Detail::kIdentity));
      report_.files_rewritten = CountFiles(state->live);
    }
    return report_;
  }

  /// So that other writers leave no more traces.
  Status TurnOff(const Snapshot& base) {
    const std::string key(traces_.properties[0]);
    if (!base.table()->properties().contains(key)) return Status::OK();
    return RunAlter(context_, session_, {alter::UnsetProperties{{key}}}, std::nullopt).status();
  }

  Status Commit(Status (Drop::*step)(const Snapshot&, ChangeSet&)) {
    const auto attempt = [&](const SnapshotPtr& base) -> Result<Outcome> {
      ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
      Outcome outcome{{.data_change = false,
                       .operation = "DROP FEATURE",
                       .parameters = {{"featureName", feature_}}},
                      {.exact_version = step != &Drop::Barrier}};
      ARROW_RETURN_NOT_OK((this->*step)(*base, outcome.changes));
      return outcome;
    };
    ARROW_ASSIGN_OR_RAISE(const WriteReport committed,
                          session_.Run(context_, {}, Patience::kToDeadline, attempt));
    report_.version = committed.version;
    return Status::OK();
  }

  Status Checkpoint() {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot, log_.At(context_, report_.version));
    return WriteCheckpoint(context_, *snapshot);
  }

  /// Writes every row anew, under the columns' own names.
  Status Unmap(const Snapshot& base, ChangeSet& changes) {
    ARROW_ASSIGN_OR_RAISE(const DefinitionPtr table, Scrubbed(base, base.table()->protocol));
    ARROW_ASSIGN_OR_RAISE(const DefinitionPtr old_columns, WithRowIds(base.table()));
    ARROW_ASSIGN_OR_RAISE(const DefinitionPtr new_columns, WithRowIds(table));
    ARROW_ASSIGN_OR_RAISE(ScanPlan plan,
                          ScanPlan::Make(context_, base, old_columns, std::nullopt, Detail::kAll));
    changes.removes = ListFiles(plan.files);
    report_.files_rewritten = std::ssize(changes.removes);
    ARROW_ASSIGN_OR_RAISE(const int64_t rows, CountRows(context_, plan));
    ARROW_RETURN_NOT_OK(plan.Select(std::nullopt));
    Meter meter(context_, "Rewriting", rows);
    RowSink sink(context_, base.location(), new_columns);
    ARROW_RETURN_NOT_OK(
        ForEachBatch(context_, *MakeScanner(context_, std::move(plan)), [&](const auto& batch) {
          meter.Add(batch.num_rows());
          return sink.Push(*arrow::RecordBatch::Make(new_columns->row_schema, batch.num_rows(),
                                                     batch.columns()));
        }));
    ARROW_ASSIGN_OR_RAISE(auto staged, sink.Finish());
    changes.Take(std::move(staged), changes.adds);
    Redefine(&base, *table, table->metadata, changes);
    return Status::OK();
  }

  /// A vacuum that knows no deletion vectors keeps their files only if each has a tombstone.
  Status Barrier(const Snapshot& base, ChangeSet& changes) {
    changes.is_marker = changes.restates_files = true;
    if (feature_ != "deletionVectors") return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto state, base.Files(context_, Detail::kAll));
    const std::vector<DataFile> tombstones = ListFiles(state->tombstones);
    std::set<std::string> uris;
    for (const DataFile& file : tombstones) {
      if (!file.deletion_vector) continue;
      ARROW_ASSIGN_OR_RAISE(const auto uri, UriOfVector(*file.deletion_vector));
      if (uri && base.location().RelativePathOf(*uri)) uris.insert(*uri);
    }
    for (const DataFile& file : tombstones) uris.erase(file.path);
    for (const std::string& uri : uris) changes.removes.push_back({.path = uri});
    return Status::OK();
  }

  Status Lower(const Snapshot& base, ChangeSet& changes) {
    ARROW_ASSIGN_OR_RAISE(const Layout left,
                          traces_.needs_purge ? PlanPurge(context_, base, std::nullopt) : Layout{});
    const auto is_trace = [&](const Bin& it) {
      return it.files[0].deletion_vector.has_value() == (feature_ == "deletionVectors");
    };
    if (std::ranges::any_of(left.bins, is_trace) || Unmaps(base))
      return Error(ErrorCode::kConflict, "another writer has used {} meanwhile; drop it again",
                   feature_);
    ARROW_ASSIGN_OR_RAISE(const DefinitionPtr table, Without(base));
    Metadata metadata = table->metadata;
    if (IsReaderFeature(feature_))
      metadata.properties[std::string(property::kProtectedBefore)] =
          std::to_string(base.version() + 1);
    Redefine(&base, *table, metadata, changes);
    report_.protocol = table->protocol;
    if (traces_.domain != nullptr && base.actions().domains.contains(traces_.domain))
      (changes.actions.domains[traces_.domain] = base.actions().domains.at(traces_.domain))
          .removed = true;
    return feature_ == "rowTracking" ? ClearRowIds(context_, base, changes) : Status::OK();
  }

  const Context& context_;
  TableLog& log_;
  AutoCommit session_;
  const std::string feature_;
  const Traces traces_;
  DropFeatureReport report_;
};

}  // namespace

Result<DropFeatureReport> RunDropFeature(const Context& context, TableLog& log,
                                         const std::string& name, bool dry_run) {
  // The catalog requires some features, and would refuse only once the files were rewritten.
  if (log.location().managed() != nullptr)
    return Error(ErrorCode::kUnsupportedFeature, "a catalog-managed table cannot drop a feature");
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr base, log.Latest(context));
  const std::vector<std::string> features = FeaturesOf(base->table()->protocol);
  const auto found = std::ranges::find_if(
      features, [&](const auto& it) { return absl::EqualsIgnoreCase(it, name); });
  if (found == features.end()) {
    return Error(ErrorCode::kInvalidArgument, "the table has no feature '{}'{}", name,
                 Suggest(name, features));
  }
  return Drop(context, log, *found).Run(*base, dry_run);
}

}  // namespace ebro
