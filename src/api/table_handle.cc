#include <arrow/builder.h>
#include <arrow/table.h>

#include "api/table_state.h"
#include "ops/delete_update.h"
#include "ops/merge.h"
#include "ops/write.h"
#include "protocol/schema.h"
#include "scan/scanner.h"
#include "stream/apply_changes.h"

namespace ebro {

const std::string& TableHandle::location() const { return state_->log().location().name(); }

const Engine& TableHandle::engine() const { return state_->engine(); }

Result<Description> TableHandle::Describe(const StopToken& stop) const {
  return state_->Run(stop, [&](const Context& context) -> Result<Description> {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot, state_->Resolve(context, {}));
    const TableDefinition& table = *snapshot->table();
    Description description{snapshot->version(), WithPlainMetadata(*table.schema), table.protocol,
                            table.metadata};
    for (const auto& [name, domain] : snapshot->actions().domains)
      description.domain_metadata[name] = domain.configuration;
    description.clustering_columns = table.ClusteringNames();
    return description;
  });
}

Result<std::shared_ptr<arrow::RecordBatchReader>> TableHandle::Scan(
    const ScanOptions& options) const {
  return state_->Run(
      options.query.stop,
      [&](const Context& context) -> Result<std::shared_ptr<arrow::RecordBatchReader>> {
        ARROW_RETURN_NOT_OK(CheckSizes(options));  // Before the log is read.
        ARROW_ASSIGN_OR_RAISE(
            ScanPlan plan,
            state_->Plan(context, options.query, options.row_ids ? Detail::kAll : Detail::kLayout));
        ARROW_RETURN_NOT_OK(plan.Choose(options));
        return MakeScanner(context, std::move(plan));
      });
}

Result<std::shared_ptr<arrow::Table>> TableHandle::Read(ScanOptions options) const {
  options.batch_size = INT64_MAX;
  ARROW_ASSIGN_OR_RAISE(const auto reader, Scan(options));
  return reader->ToTable();
}

Result<int64_t> TableHandle::Count(const Query& query) const {
  return state_->Run(query.stop, [&](const Context& context) -> Result<int64_t> {
    ARROW_ASSIGN_OR_RAISE(ScanPlan plan, state_->Plan(context, query, Detail::kStats));
    return CountRows(context, std::move(plan));
  });
}

Result<std::shared_ptr<arrow::LargeStringArray>> TableHandle::Files(const Query& query) const {
  return state_->Run(
      query.stop, [&](const Context& context) -> Result<std::shared_ptr<arrow::LargeStringArray>> {
        ARROW_ASSIGN_OR_RAISE(const ScanPlan plan, state_->Plan(context, query, Detail::kIdentity));
        const std::string root = location() + "/";
        arrow::LargeStringBuilder names;
        ARROW_RETURN_NOT_OK(names.Reserve(CountFiles(plan.files)));
        int64_t bytes = 0;
        for (const FileBatch& files : plan.files)
          bytes += As<arrow::StringArray>(*files.column("path")).total_values_length();
        ARROW_RETURN_NOT_OK(names.ReserveData(bytes + (CountFiles(plan.files) * std::ssize(root))));
        for (const FileBatch& files : plan.files) {
          for (int64_t row = 0; row < files.size(); ++row) {
            const std::string_view uri = files.path(row);
            const bool plain = IsPlainRelativePath(uri);
            ARROW_RETURN_NOT_OK(plain ? names.Append(root)
                                      : names.Append(plan.location.NameOf(uri)));
            if (plain) ARROW_RETURN_NOT_OK(names.ExtendCurrent(uri));
          }
        }
        std::shared_ptr<arrow::LargeStringArray> result;
        ARROW_RETURN_NOT_OK(names.Finish(&result));
        return result;
      });
}

Result<WriteReport> TableHandle::Write(const Data& data, const WritePlan& plan,
                                       const StopToken& stop) const {
  return state_->Change(stop, [&](const Context& context, Session& session) -> Result<WriteReport> {
    if (state_->is_transaction() &&
        (plan.mode == WriteMode::kReplace || plan.mode == WriteMode::kOverwriteWithSchema)) {
      return Error(ErrorCode::kInvalidArgument,
                   "a transaction can add to the schema, but not replace it");
    }
    return RunWrite(context, session, data, plan);
  });
}

Result<WriteReport> TableHandle::Delete(const Filter& where, const CommitOptions& options,
                                        const StopToken& stop) const {
  return state_->Change(stop, [&](const Context& context, Session& session) {
    return RunDelete(context, session, where, options);
  });
}

Result<WriteReport> TableHandle::Update(const UpdatePlan& plan, const CommitOptions& options,
                                        const StopToken& stop) const {
  return state_->Change(stop, [&](const Context& context, Session& session) {
    return RunUpdate(context, session, plan, options);
  });
}

Result<WriteReport> TableHandle::Merge(const Data& source, const MergePlan& plan,
                                       const CommitOptions& options, const StopToken& stop) const {
  return state_->Change(stop, [&](const Context& context, Session& session) {
    return RunMerge(context, session, source, plan, options);
  });
}

Result<WriteReport> TableHandle::MergeKeyed(const Data& source, const KeyedMergePlan& plan,
                                            const CommitOptions& options,
                                            const StopToken& stop) const {
  return state_->Change(stop, [&](const Context& context, Session& session) {
    return RunKeyedMerge(context, session, source, plan, options);
  });
}

Result<WriteReport> TableHandle::ApplyChanges(const Data& events, const ChangesPlan& plan,
                                              const CommitOptions& options,
                                              const StopToken& stop) const {
  return state_->Change(stop, [&](const Context& context, Session& session) {
    return RunApplyChanges(context, session, events, plan, options);
  });
}

}  // namespace ebro
