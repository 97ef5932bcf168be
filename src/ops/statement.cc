#include "ops/statement.h"

#include "protocol/features.h"
#include "txn/commit_text.h"
#include "txn/state_files.h"

namespace ebro {

Status CheckCommitOptions(const CommitOptions& options) {
  if (options.app_transaction && options.app_transaction->app_id.empty())
    return Error(ErrorCode::kInvalidArgument, "the application id is empty");
  if (options.app_transaction && options.app_transaction->app_id.starts_with(kStatePrefix))
    return Error(ErrorCode::kInvalidArgument, "application ids that start with {} are Ebro's own",
                 kStatePrefix);
  return CheckUserMetadata(options.commit_metadata);
}

Status CheckChangeable(const Snapshot* base) {
  return base != nullptr ? CheckWritable(*base->table())
                         : Error(ErrorCode::kTableNotFound, "there is no table to change");
}

void Redefine(const Snapshot* base, const TableDefinition& table, const Metadata& metadata,
              ChangeSet& changes) {
  const TableDefinition* before = base != nullptr ? base->table().get() : nullptr;
  if (before == nullptr || table.protocol != before->protocol)
    changes.actions.protocol = table.protocol;
  if (before == nullptr || metadata != before->metadata) changes.actions.metadata = metadata;
  const bool was_clustered = before != nullptr && Supports(before->protocol, "clustering");
  if (Supports(table.protocol, "clustering") &&
      (!was_clustered || table.clustering != before->clustering))
    changes.actions.domains[kClusteringDomain] = {kClusteringDomain,
                                                  SerializeClustering(table.clustering)};
}

std::string PredicateRecord(const std::optional<Filter>& where) {
  return JsonText(where ? std::vector{FilterText(*where)} : std::vector<std::string>());
}

std::string FilterText(const Filter& filter) {
  const Sql* sql = std::get_if<Sql>(&filter);
  return sql != nullptr ? sql->text : std::get<arrow::compute::Expression>(filter).ToString();
}

}  // namespace ebro
