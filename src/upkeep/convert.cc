#include "upkeep/convert.h"

#include <algorithm>
#include <filesystem>

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/type.h>
#include <arrow/util/base64.h>

#include "base/progress.h"
#include "datafile/footer_statistics.h"
#include "ops/schema_evolution.h"
#include "ops/write_definition.h"
#include "protocol/arrow_types.h"
#include "protocol/schema.h"
#include "scan/scan_plan.h"
#include "upkeep/hive_layout.h"

namespace ebro {
namespace {

/// Two tables would each delete the files that the other needs.
Status CheckNotInATable(const Location& table) {
  std::filesystem::path directory = table.root();
  do {
    directory = directory.parent_path();
    if (!directory.empty() &&
        !table.store().List(directory / kLogDirectory, "").ValueOr({}).empty())
      return Error(ErrorCode::kInvalidArgument, "it is a part of the table at {}",
                   directory.string());
  } while (absl::StrContains(directory.filename().string(), '='));
  return Status::OK();
}

Result<std::vector<ObjectInfo>> FindFiles(const Location& table) {
  ARROW_RETURN_NOT_OK(CheckNotInATable(table));
  std::string other_log;
  const auto wanted = [&](std::string_view path) {
    const std::string_view whole = absl::StripSuffix(path, "/");
    const std::string_view name = whole.substr(whole.rfind('/') + 1);
    if (name == "_spark_metadata" || (name == kLogDirectory && whole != name)) other_log = whole;
    const bool is_partition = path.ends_with('/') && absl::StrContains(name, '=');
    return !name.starts_with('.') && (!name.starts_with('_') || is_partition);
  };
  ARROW_ASSIGN_OR_RAISE(auto files, table.store().ListTree(table.root(), wanted));
  if (!other_log.empty()) {
    return Error(ErrorCode::kInvalidArgument,
                 "{} says which of the files count, so they cannot all be taken", other_log);
  }
  for (const ObjectInfo& file : files) {
    if (file.size < 0 && wanted(file.name + "/"))
      return Error(ErrorCode::kInvalidArgument,
                   "{} is a symbolic link; write the files to a new table instead", file.name);
  }
  std::erase_if(files, [](const ObjectInfo& file) { return file.size <= 0; });
  if (files.empty())
    return Error(ErrorCode::kFileNotFound, "there are no Parquet files to convert");
  std::ranges::sort(files, {}, &ObjectInfo::name);
  return files;
}

/// The type that every reader gives a field of a file.
Result<FieldPtr> AsReadersSeeIt(const ParquetFile& file, const FileField& stored) {
  const TypePtr& type = stored.field->type();
  if (stored.is_leaf()) {
    // Arrow cannot tell that this one is in UTC.
    if (file.footer().schema()->Column(stored.column_index)->physical_type() ==
        parquet::Type::INT96)
      return stored.field->WithType(TimestampType());
    if (!HasNanoseconds(*type) && type->id() != arrow::Type::HALF_FLOAT) return stored.field;
    return Error(ErrorCode::kSchemaMismatch,
                 "'{}' is stored as {}, which a table's files cannot hold; write the files to a "
                 "new table instead",
                 stored.field->name(), type->ToString());
  }
  arrow::FieldVector children;
  for (const FileField& child :
       type->id() == arrow::Type::MAP ? stored.children[0].children : stored.children) {
    ARROW_ASSIGN_OR_RAISE(children.emplace_back(), AsReadersSeeIt(file, child));
  }
  return WithChildren(stored.field, children);
}

/// Parquet stores a duration as a bare number, without its unit.
Status CheckNoDurations(const ParquetFile& file) {
  arrow::io::BufferReader bytes(
      arrow::Buffer::FromString(arrow::util::base64_decode(file.writer_schema()).ValueOr("")));
  arrow::ipc::DictionaryMemo dictionaries;
  const SchemaPtr schema = arrow::ipc::ReadSchema(&bytes, &dictionaries).ValueOr(arrow::schema({}));
  std::string name;
  const auto is_duration = [&](const arrow::Field& field) {
    name = field.name();
    return field.type()->id() == arrow::Type::DURATION;
  };
  if (!AnyField(schema->fields(), is_duration)) return Status::OK();
  return Error(ErrorCode::kSchemaMismatch, "'{}' is a duration, which Delta lacks", name);
}

/// Adds the fields that only `other` has. Those that both have must agree.
Result<FieldPtr> Unite(const FieldPtr& field, const FieldPtr& other, const std::string& name) {
  const TypePtr& type = field->type();
  if (other->type()->id() == arrow::Type::NA || type->Equals(other->type())) return field;
  if (type->id() == arrow::Type::NA) return field->WithType(other->type());
  if (!is_nested(type->id()) || type->id() != other->type()->id()) {
    return Error(ErrorCode::kSchemaMismatch,
                 "'{}' is {} here and {} in earlier files; write the files to a new table instead",
                 name, TypeName(*other->type()), TypeName(*type));
  }
  arrow::FieldVector children = ChildrenOf(*type);
  for (const FieldPtr& part : ChildrenOf(*other->type())) {
    const auto same = FindField(children, part->name());
    if (!same) {
      children.push_back(part);
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(children[*same], Unite(children[*same], part,
                                                 name + (name.empty() ? "" : ".") + part->name()));
  }
  return WithChildren(field, children);
}

/// The columns of all the files together.
Result<arrow::FieldVector> ReadColumns(const Context& context, const Location& table,
                                       const std::vector<DataFile>& files, Meter& meter) {
  std::mutex mutex;
  std::map<std::string, std::pair<size_t, FieldPtr>> distinct;  // Each with its first file.
  const auto read = [&](size_t i) -> Status {
    meter.Add();
    ARROW_ASSIGN_OR_RAISE(const FilePtr file,
                          Annotate(OpenDataFile(table, files[i]), "every file must be Parquet"));
    ARROW_RETURN_NOT_OK(Annotate(CheckNoDurations(*file), files[i].path));
    arrow::FieldVector columns;
    for (const FileField& column : file->columns()) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                            Annotate(AsReadersSeeIt(*file, column), files[i].path));
    }
    ARROW_ASSIGN_OR_RAISE(const TypePtr type,
                          Annotate(ToDeltaType(arrow::struct_(columns), ""), files[i].path));
    std::lock_guard lock(mutex);
    auto& first = distinct.try_emplace(TypeName(*type), SIZE_MAX, nullptr).first->second;
    if (i < first.first) first = {i, WithNullableFields(WithoutMetadata(arrow::field("", type)))};
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(table.ForRequests(context).ForEach(files.size(), INT64_MAX, read));
  std::map<size_t, FieldPtr> in_order;
  for (const auto& [text, first] : distinct) in_order.insert(first);
  FieldPtr all = in_order.begin()->second;
  for (const auto& [i, columns] : in_order) {
    ARROW_ASSIGN_OR_RAISE(all, Annotate(Unite(all, columns, ""), files[i].path));
  }
  return all->type()->fields();
}

/// Gives the files their partition values, and yields the table that they make.
Result<DefinitionPtr> Define(const Context& context, const ConvertPlan& plan,
                             arrow::FieldVector columns, const std::vector<std::string>& paths,
                             std::vector<DataFile>& files) {
  arrow::FieldVector types;
  for (const auto& [name, type] : plan.partition_types) {
    if (!type) return Error(ErrorCode::kInvalidArgument, "'{}' needs a type", name);
    ARROW_ASSIGN_OR_RAISE(const TypePtr stored, ToDeltaType(type, name));
    types.push_back(arrow::field(name, stored));
  }
  std::ranges::copy_if(columns, std::back_inserter(types),
                       [&](const FieldPtr& it) { return !FindField(types, it->name()); });
  ARROW_ASSIGN_OR_RAISE(const HiveLayout layout, HiveLayout::Of(paths, types));
  for (const auto& [name, type] : plan.partition_types) {
    if (!FindField(layout.columns, name))
      return Error(ErrorCode::kInvalidArgument, "no directory is named '{}=...'", name);
  }
  WritePlan definition{.partition_by = std::vector<std::string>()};
  for (size_t i = 0; i < layout.columns.size(); ++i) {
    const auto stored = FindField(columns, layout.columns[i]->name());
    FieldPtr& column = stored ? columns[*stored] : columns.emplace_back(layout.columns[i]);
    column = column->WithType(layout.columns[i]->type());
    definition.partition_by->push_back(column->name());
    for (size_t file = 0; file < files.size(); ++file)
      files[file].partition_values[column->name()] = layout.keys[file][i];
  }
  return DefineForWrite(context, nullptr, arrow::Schema(columns), definition);
}

Result<Outcome> Convert(const Context& context, const Location& location, const ConvertPlan& plan,
                        NewTableReport& report) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<ObjectInfo> found, FindFiles(location));
  ChangeSet changes{.operation = "CONVERT"};
  std::vector<DataFile>& files = changes.adds;
  std::vector<std::string> paths;
  for (const ObjectInfo& file : found) {
    files.push_back({.path = EncodePath(paths.emplace_back(file.name)),
                     .size = file.size,
                     .modification_time_ms = file.modified_ms});
  }
  // The footers are read twice, as all of them together may not fit in memory.
  Meter meter(context, "Reading footers", 2 * std::ssize(files));
  ARROW_ASSIGN_OR_RAISE(auto columns, ReadColumns(context, location, files, meter));
  ARROW_ASSIGN_OR_RAISE(const DefinitionPtr table,
                        Define(context, plan, std::move(columns), paths, files));
  ARROW_ASSIGN_OR_RAISE(const StatisticsPlan statistics, StatisticsPlan::Make(*table));
  std::atomic<int64_t> rows = 0;
  ARROW_RETURN_NOT_OK(
      location.ForRequests(context).ForEach(files.size(), INT64_MAX, [&](size_t i) -> Status {
        meter.Add();
        ARROW_ASSIGN_OR_RAISE(const FilePtr file, OpenDataFile(location, files[i]));
        rows += file->rows();
        return StatisticsFromFooter(*file, *table, statistics).Value(&files[i].stats);
      }));
  Redefine(nullptr, *table, table->metadata, changes);
  changes.parameters = {{"numFiles", std::to_string(files.size())},
                        {"partitionedBy", JsonText(table->metadata.partition_columns)}};
  report = {location.name(),
            std::ssize(files),
            rows,
            SumSizes(files),
            0,
            DescribeSchemaChanges(nullptr, *table),
            plan.dry_run};
  return Outcome{std::move(changes)};
}

}  // namespace

Result<NewTableReport> RunConvert(const Context& context, TableLog& log, const ConvertPlan& plan) {
  NewTableReport report;
  const auto attempt = [&](const SnapshotPtr& existing) -> Result<Outcome> {
    if (existing) return Error(ErrorCode::kTableExists, "it is a Delta table already");
    return Convert(context, log.location(), plan, report);
  };
  ARROW_RETURN_NOT_OK(
      AutoCommit(log).Run(context, {.dry_run = plan.dry_run}, Patience::kToDeadline, attempt));
  return report;
}

}  // namespace ebro
