#include "ops/alter.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <arrow/record_batch.h>

#include "base/suggest.h"
#include "features/iceberg_compat.h"
#include "features/row_tracking.h"
#include "features/stored_sql.h"
#include "ops/alter_columns.h"
#include "ops/schema_evolution.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "scan/scanner.h"

namespace ebro {
namespace {

/// Fails on the first existing row for which `sql` is not true under the definition `table`.
Status CheckRows(const Context& context, const Snapshot& base, const DefinitionPtr& table,
                 const std::string& sql) {
  ARROW_ASSIGN_OR_RAISE(const Bound rule, BindStored(context, *table, sql, "the rule"));
  ARROW_ASSIGN_OR_RAISE(
      ScanPlan breaches,
      ScanPlan::Make(context, base, table, Sql{fmt::format("NOT ({0}\n) OR ({0}\n) IS NULL", sql)},
                     Detail::kLayout));
  breaches.limit = 1;
  ARROW_RETURN_NOT_OK(breaches.Select(std::nullopt));
  ARROW_ASSIGN_OR_RAISE(const BatchPtr found, MakeScanner(context, std::move(breaches))->Next());
  if (!found) return Status::OK();
  RowsInFlight row{found->columns(), 1};
  return Annotate(Require(table, rule, sql).run(row), "the table's rows break the new rule");
}

/// Applies alterations one by one. Each is settled before the next, which may depend on it.
class Alterer {
 public:
  Alterer(const Context& context, const Snapshot& base)
      : context_(context), base_(base), table_(base.table()) {}

  Status Add(const Alteration& alteration) {
    draft_ = Draft::Of(*table_);
    rule_.clear();
    ARROW_RETURN_NOT_OK(std::visit([this](const auto& change) { return Do(change); }, alteration));
    Result<DefinitionPtr> settled =
        Settle(context_, table_.get(), std::move(draft_), OldFiles::kStay);
    const bool removes_name = std::holds_alternative<alter::RenameColumn>(alteration) ||
                              std::holds_alternative<alter::DropColumn>(alteration);
    if (removes_name && !settled.ok() && CodeOf(settled.status()) == ErrorCode::kInvalidExpression)
      return Annotate(settled.status(), "the column is in use; without it");
    ARROW_ASSIGN_OR_RAISE(DefinitionPtr next, std::move(settled));
    if (!rule_.empty()) ARROW_RETURN_NOT_OK(CheckRows(context_, base_, next, rule_));
    const bool enables_iceberg = EnablesIcebergCompat(*table_, *next);
    if (enables_iceberg) {
      ARROW_ASSIGN_OR_RAISE(const auto files, base_.Files(context_, Detail::kIdentity));
      if (CountFiles(files->live) > 0) {
        return Error(
            ErrorCode::kUnsupportedFeature,
            "the table's files may not suit Iceberg; replace the table with the property set");
      }
    }
    // Rows that others add meanwhile have not been checked.
    if (!rule_.empty() || enables_iceberg) reads.conditions = {AllOf({})};
    table_ = std::move(next);
    return Status::OK();
  }

  const TableDefinition& table() const { return *table_; }

  ChangeSet changes;
  ReadSet reads;

 private:
  Properties& properties() { return draft_.metadata.properties; }

  /// Notes the operation in Spark's words, and passes `status` on.
  Status Record(Status status, const char* operation, const std::string& key,
                const std::string& value) {
    changes.operation =
        changes.operation.empty() || changes.operation == operation ? operation : "ALTER TABLE";
    std::string& recorded = changes.parameters[key];
    recorded += (recorded.empty() ? "" : ", ") + value;
    return status;
  }

  Status Do(const alter::AddColumn& it) {
    return Record(Apply(it, draft_), "ADD COLUMNS", "columns", it.column);
  }
  Status Do(const alter::DropColumn& it) {
    return Record(Apply(it, *table_, draft_), "DROP COLUMNS", "columns", it.column);
  }
  Status Do(const alter::MoveColumn& it) { return Changed(Apply(it, draft_), it.column); }
  Status Do(const alter::WidenColumn& it) {
    return Changed(Apply(it, context_, *table_, draft_), it.column);
  }
  Status Do(const alter::SetComment& it) { return Changed(Apply(it, draft_), it.column); }
  Status Do(const alter::SetDefault& it) { return Changed(Apply(it, draft_), it.column); }
  Status Do(const alter::SetNullable& it) {
    return Changed(Apply(it, draft_).Value(&rule_), it.column);
  }
  Status Changed(Status status, const std::string& column) {
    return Record(std::move(status), "CHANGE COLUMN", "column", column);
  }

  Status Do(const alter::RenameColumn& it) {
    changes.parameters["newColumnPath"] = it.new_name;
    return Record(Apply(it, *table_, draft_), "RENAME COLUMN", "oldColumnPath", it.column);
  }

  Status Do(const alter::AddConstraint& it) {
    const std::string key =
        std::string(property::kConstraintPrefix) + absl::AsciiStrToLower(it.name);
    if (it.name.empty()) return Error(ErrorCode::kInvalidArgument, "a constraint needs a name");
    if (Find(key) != properties().end())
      return Error(ErrorCode::kInvalidArgument, "there is a constraint '{}' already", it.name);
    properties()[key] = rule_ = it.sql;
    changes.parameters["expr"] = it.sql;
    return Record(Status::OK(), "ADD CONSTRAINT", "name", it.name);
  }

  Status Do(const alter::DropConstraint& it) {
    return Record(Erase(std::string(property::kConstraintPrefix) + it.name), "DROP CONSTRAINT",
                  "name", it.name);
  }

  Status Do(const alter::SetProperties& it) {
    for (const auto& [key, value] : it.properties) ARROW_RETURN_NOT_OK(CheckUsersKey(key));
    ARROW_ASSIGN_OR_RAISE(const Properties normalized, NormalizeProperties(it.properties));
    for (const auto& [key, value] : normalized) properties()[key] = value;
    return Record(Status::OK(), "SET TBLPROPERTIES", "properties", JsonText(normalized));
  }

  Status Do(const alter::UnsetProperties& it) {
    for (const std::string& key : it.keys) ARROW_RETURN_NOT_OK(CheckUsersKey(key) & Erase(key));
    return Record(Status::OK(), "UNSET TBLPROPERTIES", "properties", JsonText(it.keys));
  }

  Status Do(const alter::AddFeature& it) {
    return Do(
        alter::SetProperties{{{std::string(property::kFeaturePrefix) + it.name, "supported"}}});
  }

  Status Do(const alter::SetDomainMetadata& it) {
    if (it.domain.empty() || absl::StartsWithIgnoreCase(it.domain, "delta.")) {
      return Error(ErrorCode::kInvalidArgument, "the domain '{}' is not one that users may change",
                   it.domain);
    }
    const auto known = base_.actions().domains.find(it.domain);
    if (it.configuration) {
      properties()[std::string(property::kFeaturePrefix) + "domainMetadata"] = "supported";
      changes.actions.domains[it.domain] = {it.domain, *it.configuration};
    } else if (known != base_.actions().domains.end()) {
      changes.actions.domains[it.domain] = {it.domain, known->second.configuration,
                                            /*removed=*/true};
    } else if (changes.actions.domains.erase(it.domain) == 0) {
      return Error(ErrorCode::kInvalidArgument, "the table has no domain '{}'", it.domain);
    }
    return Record(Status::OK(), "SET DOMAIN METADATA", "domain", it.domain);
  }

  Status Do(const alter::ClusterBy& it) {
    draft_.cluster_by = it.columns;
    changes.parameters["oldClusteringColumns"] = absl::StrJoin(table_->ClusteringNames(), ",");
    return Record(Status::OK(), "CLUSTER BY", "newClusteringColumns",
                  absl::StrJoin(it.columns, ","));
  }

  static Status CheckUsersKey(const std::string& key) {
    if (IsInternalProperty(key))
      return Error(ErrorCode::kInvalidArgument, "{} is kept up by writers, and cannot be changed",
                   key);
    if (!absl::StartsWithIgnoreCase(key, property::kConstraintPrefix)) return Status::OK();
    return Error(ErrorCode::kInvalidArgument, "{} is a constraint; add or drop it as one", key);
  }

  Properties::iterator Find(const std::string& key) {
    return std::ranges::find_if(properties(), [&](const auto& entry) {
      return entry.first == key ||
             (entry.first.starts_with("delta.") && absl::EqualsIgnoreCase(entry.first, key));
    });
  }

  Status Erase(const std::string& key) {
    if (const auto found = Find(key); found != properties().end()) {
      properties().erase(found);
      return Status::OK();
    }
    std::vector<std::string> known;
    for (const auto& [name, value] : properties()) known.push_back(name);
    return Error(ErrorCode::kInvalidArgument, "the table has no '{}'{}", key, Suggest(key, known));
  }

  const Context& context_;
  const Snapshot& base_;
  DefinitionPtr table_;
  Draft draft_;
  std::string rule_;  // What the current alteration needs of the existing rows, in SQL.
};

}  // namespace

Result<WriteReport> RunAlter(const Context& context, Session& session,
                             const std::vector<Alteration>& alterations,
                             std::optional<int64_t> if_version) {
  const auto attempt = [&](const SnapshotPtr& base) -> Result<Outcome> {
    ARROW_RETURN_NOT_OK(CheckChangeable(base.get()));
    Alterer alterer(context, *base);
    for (const Alteration& alteration : alterations) ARROW_RETURN_NOT_OK(alterer.Add(alteration));
    const TableDefinition& table = alterer.table();
    Redefine(base.get(), table, table.metadata, alterer.changes);
    if (IsActive(table, "rowTracking") && !IsActive(*base->table(), "rowTracking")) {
      ARROW_RETURN_NOT_OK(BackfillRowIds(context, *base, alterer.changes));
      alterer.reads.exact_version = true;  // A file that comes meanwhile may have no ids.
    }
    return Outcome{std::move(alterer.changes),
                   std::move(alterer.reads),
                   {.schema_changes = DescribeSchemaChanges(base->table().get(), table)}};
  };
  return session.Run(context, {.if_version = if_version}, Patience::kToDeadline, attempt);
}

}  // namespace ebro
