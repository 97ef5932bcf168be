#include "stream/deleted_keys.h"

#include <arrow/api.h>

#include "datafile/file_writer.h"
#include "protocol/properties.h"
#include "protocol/schema.h"
#include "scan/scanner.h"
#include "txn/state_files.h"
#include "write/row_sink.h"

namespace ebro {
namespace {

constexpr std::string_view kRetention = "ebro.deletedKeyRetentionDuration";

/// The time before which deletes may be forgotten. Without the property, none is.
Result<int64_t> ExpiryMs(const Context& context, const Properties& properties) {
  if (!TextProperty(properties, kRetention)) return 0;
  if (const auto period = DurationProperty(properties, kRetention))
    return context.clock().NowMs() - *period;
  return Error(ErrorCode::kInvalidArgument, "{} must be a duration, such as 'interval 90 days'",
               kRetention);
}

}  // namespace

DeletedKeys::DeletedKeys(const Context& context, const Snapshot& base, KeyIdentity identity)
    : context_(context),
      base_(base),
      identity_(std::move(identity)),
      spool_(context.options().spill_directory, context.window_bytes() / 4) {}

Result<std::unique_ptr<DeletedKeys>> DeletedKeys::Open(const Context& context, const Snapshot& base,
                                                       const KeyIdentity& identity,
                                                       const arrow::DataTypeVector& types) {
  ARROW_RETURN_NOT_OK(CheckKeepsState(base.table()->properties()));
  ARROW_ASSIGN_OR_RAISE(const int64_t expiry_ms, ExpiryMs(context, base.table()->properties()));
  for (const std::string& name : identity.doubtful_names) {
    const SetTransaction& last =
        base.actions().transactions.at(StateAppId(DeletedKeysState(name, 0)));
    if (last.last_updated_ms.value_or(0) <= expiry_ms) continue;
    return Error(
        ErrorCode::kSchemaMismatch,
        "earlier deletes were recorded by other key or sequence columns, {}, so a late event "
        "could bring a row back; use those, or forget the deletes by setting {} to "
        "'interval 0 seconds' for one call",
        name, kRetention);
  }
  std::unique_ptr<DeletedKeys> keys(new DeletedKeys(context, base, identity));
  arrow::FieldVector fields;
  for (const TypePtr& type : types)
    fields.push_back(arrow::field(fmt::format("value{}", fields.size()), type));
  fields.push_back(arrow::field("time", arrow::int64()));
  ARROW_ASSIGN_OR_RAISE(
      keys->layout_,
      TableDefinition::Make(base.table()->protocol,
                            {.schema_json = SerializeSchema(arrow::Schema(fields))}));

  std::vector<DataFile>& files = keys->files_;
  for (int64_t number = 0;
       (number = StateFileOf(base.actions(), keys->NameAt(files.size()))) != kNoStateFile;)
    files.push_back({StatePath(number)});
  const Location& table = base.location();
  ARROW_RETURN_NOT_OK(table.ForRequests(context).ForEach(files.size(), 0, [&](size_t i) {
    const Result<ObjectInfo> found = table.store().Stat(table.PathOf(files[i].path));
    files[i].size = found.ok() ? found->size : 0;
    return ExplainMissingState(found.status());
  }));
  return keys;
}

Result<ScanPlan> DeletedKeys::PlanOf(const std::vector<DataFile>& files) const {
  return ScanPlan::Of(base_.location(), layout_, files);
}

Status DeletedKeys::Add(arrow::ArrayVector columns) {
  const int64_t rows = columns[0]->length();
  if (rows == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(
      columns.emplace_back(),
      arrow::MakeArrayFromScalar(arrow::Int64Scalar(context_.clock().NowMs()), rows));
  return spool_.Put(arrow::RecordBatch::Make(layout_->row_schema, rows, std::move(columns)))
      .Value(&added_.emplace_back());
}

Status DeletedKeys::Write(const std::vector<DataFile>& absorbed, ObjectWriter& file) const {
  ARROW_ASSIGN_OR_RAISE(const auto format, FileFormat::Make(layout_->FileSchema(), {}));
  FileWriter writer(format, [&](std::string_view bytes) { return file.Append(bytes); });
  arrow::RecordBatchVector waiting;
  int64_t bytes = 0;
  const auto flush = [&]() -> Status {
    if (waiting.empty()) return Status::OK();
    bytes = 0;
    ARROW_ASSIGN_OR_RAISE(const EncodedRowGroup group,
                          EncodeRowGroup(context_, *format, std::exchange(waiting, {})));
    return writer.Append(group);
  };
  const auto append = [&](const arrow::RecordBatch& rows) {
    bytes += SizeOf(*waiting.emplace_back(rows.Slice(0)));
    return bytes > context_.window_bytes() / 8 ? flush() : Status::OK();
  };

  ARROW_ASSIGN_OR_RAISE(const int64_t expiry_ms, ExpiryMs(context_, base_.table()->properties()));
  ARROW_ASSIGN_OR_RAISE(const Bound is_kept,
                        BindFilter(Sql{fmt::format("time >= {}", expiry_ms)}, *layout_->schema, 0));
  ARROW_ASSIGN_OR_RAISE(ScanPlan old, PlanOf(absorbed));
  ARROW_RETURN_NOT_OK(old.Restrict(context_, is_kept));
  ARROW_RETURN_NOT_OK(old.Select(std::nullopt));
  ARROW_RETURN_NOT_OK(ForEachBatch(context_, *MakeScanner(context_, std::move(old)), append));
  for (const Spool::Ticket& ticket : added_) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, spool_.Get(ticket));
    ARROW_RETURN_NOT_OK(append(*rows));
  }
  ARROW_RETURN_NOT_OK(flush());
  ARROW_RETURN_NOT_OK(writer.Finish());
  return file.Close();
}

Status DeletedKeys::Record(Outcome& outcome) const {
  constexpr int64_t kSmallFile = 64 << 10;
  constexpr int64_t kCompression = 8;
  outcome.reads.app_ids.insert(StateAppId(NameAt(0)));
  for (const std::string& name : identity_.doubtful_names) {
    for (size_t level = 0;
         StateFileOf(base_.actions(), DeletedKeysState(name, level)) != kNoStateFile; ++level)
      SetStateFile(context_, DeletedKeysState(name, level), kNoStateFile, outcome.changes);
  }
  const bool is_renamed = identity_.name != identity_.stored_name;
  if (added_.empty() && !is_renamed) return Status::OK();
  int64_t bytes = 0;
  for (const Spool::Ticket& ticket : added_) bytes += ticket.bytes / kCompression;
  size_t kept = is_renamed ? 0 : files_.size();
  while (kept > 0 && files_[kept - 1].size <= std::max(kSmallFile, 2 * bytes))
    bytes += files_[--kept].size;

  // Every level is stated, so that a revert takes back all of them or none.
  const TableActions& before = base_.actions();
  for (size_t level = 0; before.transactions.contains(StateAppId(NameAt(level))); ++level)
    SetStateFile(context_, NameAt(level),
                 level < kept ? StateFileOf(before, NameAt(level)) : kNoStateFile, outcome.changes);
  ARROW_ASSIGN_OR_RAISE(const auto file,
                        CreateStateFile(context_, base_.location(),
                                        DeletedKeysState(identity_.name, kept), outcome.changes));
  return Write({files_.begin() + static_cast<int64_t>(kept), files_.end()}, *file);
}

}  // namespace ebro
