#include "ingest/file_rows.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include <arrow/api.h>
#include <fmt/ranges.h>

#include "base/progress.h"
#include "base/value_text.h"
#include "ingest/columnar_file.h"
#include "ingest/text_file.h"
#include "protocol/arrow_types.h"
#include "protocol/field_index.h"
#include "protocol/schema.h"
#include "write/conform.h"

namespace ebro {
namespace {

using Reader = std::shared_ptr<arrow::RecordBatchReader>;

/// A line on the terminal that counts rows.
class RowCounter {
 public:
  explicit RowCounter(bool wanted) : shown_(wanted && isatty(STDERR_FILENO) != 0) {}
  ~RowCounter() { Print(""); }
  RowCounter(const RowCounter&) = delete;
  RowCounter& operator=(const RowCounter&) = delete;

  int64_t rows() const { return rows_; }

  void Add(int64_t rows, size_t file, size_t files, int64_t now_ms) {
    rows_ += rows;
    if (now_ms - last_ms_ >= 100) {
      last_ms_ = now_ms;
      Print(fmt::format("Read {} rows, file {} of {}", fmt::group_digits(rows_), file + 1, files)
                .c_str());
    }
  }

 private:
  void Print(const char* text) const {
    if (shown_) ShowStatus(text);
  }

  bool shown_;
  int64_t rows_ = 0;
  int64_t last_ms_ = 0;
};

std::vector<std::string> NamesNotIn(const arrow::FieldVector& fields,
                                    const arrow::FieldVector& others) {
  const FieldIndex index(others);
  std::vector<std::string> names;
  for (const FieldPtr& field : fields) {
    if (!index.Find(field->name())) names.push_back(field->name());
  }
  return names;
}

class Files final : public FileRows {
 public:
  Files(const Context& context, const FileSource& source, SchemaPtr table,
        bool truncate_nanoseconds, Purpose purpose, std::vector<Input> inputs)
      : context_(context),
        source_(source),
        table_(std::move(table)),
        truncate_nanoseconds_(truncate_nanoseconds),
        purpose_(purpose),
        inputs_(std::move(inputs)) {}

  Status OpenText() {
    for (const Input& input : inputs_) {
      if (input.kind != FileKind::kCsv && input.kind != FileKind::kJson) continue;
      ARROW_ASSIGN_OR_RAISE(
          TextFile text,
          Annotate(TextFile::Open(context_, input, source_, table_.get()), input.name));
      texts_.push_back(std::move(text));
    }
    if (!texts_.empty() && texts_.size() < inputs_.size())
      return Error(ErrorCode::kInvalidArgument,
                   "text files and Parquet or Arrow files cannot be written together");
    const bool has_text_option = !source_.column_types.empty() || !source_.encoding.empty() ||
                                 source_.delimiter || source_.skip_rows || source_.decimal ||
                                 !source_.date_order.empty();
    if (texts_.empty() && has_text_option)
      return Error(ErrorCode::kInvalidArgument,
                   "an option for CSV or JSON was given, but the files are neither");
    if (source_.decimal.value_or('.') != '.' && source_.decimal != ',')
      return Error(ErrorCode::kInvalidArgument, "the option decimal is '.' or ','");
    return Status::OK();
  }

  Result<Reader> Read(bool needs_rows) override {
    ARROW_RETURN_NOT_OK(texts_.empty() ? FindColumnarSchemas()
                                       : FindTextSchemas(std::exchange(guessed_wrong_, false)));
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, JointSchema());
    struct Position {
      size_t file = 0;
      BatchSource batches;
    };
    auto next = [this, schema, needs_rows, at = std::make_shared<Position>(),
                 progress =
                     std::make_shared<RowCounter>(source_.show_progress)]() -> Result<BatchPtr> {
      for (; at->file < inputs_.size(); at->batches = nullptr, ++at->file) {
        ARROW_ASSIGN_OR_RAISE(BatchPtr batch, Annotate(NextOf(at->file, at->batches, schema),
                                                       inputs_[at->file].name));
        if (!batch) continue;
        progress->Add(batch->num_rows(), at->file, inputs_.size(), context_.clock().NowMs());
        return batch;
      }
      if (!needs_rows || progress->rows() > 0) return nullptr;
      return Error(ErrorCode::kInvalidArgument,
                   "the files have no rows, so this would only delete; set the option allow_empty "
                   "if that is meant");
    };
    return arrow::RecordBatchReader::MakeFromIterator(arrow::MakeFunctionIterator(std::move(next)),
                                                      schema);
  }

  bool GuessedWrong() const override { return guessed_wrong_; }

 private:
  Status FindColumnarSchemas() {
    schemas_.clear();
    for (const Input& input : inputs_) {
      ARROW_ASSIGN_OR_RAISE(const Reader reader,
                            Annotate(CatchAs(ErrorCode::kInvalidArgument,
                                             [&] { return OpenColumnar(context_, input); }),
                                     input.name));
      arrow::FieldVector fields = reader->schema()->fields();
      for (FieldPtr& field : fields)
        field = field->WithName(TableName(NoteName(field->name()), source_, table_.get()));
      schemas_.push_back(arrow::schema(std::move(fields)));
    }
    return Status::OK();
  }

  Status FindTextSchemas(bool everything) {
    std::vector<SurveyedFile> surveys;
    for (size_t i = 0; i < texts_.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(surveys.emplace_back(),
                            Annotate(texts_[i].SurveyRows(everything), inputs_[i].name));
      for (const Survey& column : surveys.back().columns.children) NoteName(column.name);
    }
    is_guess_ = !std::ranges::all_of(surveys, &SurveyedFile::is_complete);
    ARROW_ASSIGN_OR_RAISE(auto formats,
                          ChooseFormats({source_, table_.get(), truncate_nanoseconds_}, surveys));
    if (!formats) return FindTextSchemas(/*everything=*/true);
    formats_ = std::move(*formats);
    schemas_.clear();
    std::ranges::transform(formats_, std::back_inserter(schemas_), SchemaOf);
    // The start of a JSON file may not show all its keys.
    return is_guess_ && !JointSchema().ok() ? FindTextSchemas(/*everything=*/true) : Status::OK();
  }

  std::string NoteName(std::string name) {
    names_in_files_.insert(FoldCase(name));
    return name;
  }

  /// Columns that the table fills in for itself are not missed.
  arrow::FieldVector ExpectedColumns() const {
    arrow::FieldVector expected = table_ ? table_->fields() : schemas_[0]->fields();
    std::erase_if(expected, [](const FieldPtr& field) { return IsComputed(*field); });
    return expected;
  }

  Status CheckColumns(size_t file) const {
    const arrow::FieldVector& fields = schemas_[file]->fields();
    ARROW_RETURN_NOT_OK(ToDeltaSchema(*schemas_[file]));
    if (source_.allow_missing) return Status::OK();
    if (purpose_ != Purpose::kWrite) {
      auto odd = NamesNotIn(fields, schemas_[0]->fields());
      std::ranges::copy(NamesNotIn(schemas_[0]->fields(), fields), std::back_inserter(odd));
      if (!odd.empty()) {
        return Error(
            ErrorCode::kSchemaMismatch,
            "it differs from the first file in '{}'; merge them one by one, or have what a "
            "file lacks taken as null with the option allow_missing",
            fmt::join(odd, "', '"));
      }
    }
    const auto added = NamesNotIn(fields, (table_ ? table_ : schemas_[0])->fields());
    const auto missing = NamesNotIn(ExpectedColumns(), fields);
    if (purpose_ == Purpose::kMerge || added.empty() || missing.empty()) return Status::OK();
    return Error(ErrorCode::kSchemaMismatch,
                 "it adds '{}' and lacks '{}', so a column may have been renamed; say so with the "
                 "option rename, or that none was with allow_missing",
                 fmt::join(added, "', '"), fmt::join(missing, "', '"));
  }

  Result<SchemaPtr> JointSchema() const {
    arrow::FieldVector joint;
    FieldIndex in_joint(joint);
    for (size_t file = 0; file < schemas_.size(); ++file) {
      ARROW_RETURN_NOT_OK(Annotate(CheckColumns(file), inputs_[file].name));
      for (const FieldPtr& field : schemas_[file]->fields()) {
        const auto index = in_joint.Find(field->name());
        if (!index) {
          joint.push_back(field->WithNullable(field->nullable() || schemas_.size() > 1));
          in_joint.Add(field->name());
        }
        if (!index || joint[*index]->type()->Equals(field->type())) continue;
        // Each value is still cast exactly, so a union that would lose digits is found out.
        const auto both = joint[*index]->MergeWith(field->WithName(joint[*index]->name()),
                                                   arrow::Field::MergeOptions::Permissive());
        if (!both.ok())
          return Error(ErrorCode::kSchemaMismatch, "{}: '{}' is {}, and in an earlier file {}",
                       inputs_[file].name, field->name(), TypeName(*field->type()),
                       TypeName(*joint[*index]->type()));
        joint[*index] = *both;
      }
    }
    for (const auto& [name, ignored] : source_.rename) {
      if (!names_in_files_.contains(FoldCase(name)))
        return Error(ErrorCode::kInvalidArgument, "rename names '{}', which no file has", name);
    }
    for (const auto& [name, ignored] : source_.column_types) {
      if (!in_joint.Find(name) && !(table_ && FindField(table_->fields(), name)))
        return Error(ErrorCode::kInvalidArgument, "column_types names '{}', which no file has",
                     name);
    }
    if (joint.empty() && !table_)
      return Error(ErrorCode::kInvalidArgument, "the files have no columns");
    return schemas_.size() == 1 ? arrow::schema(joint) : ToDeltaSchema(arrow::Schema(joint));
  }

  Result<BatchPtr> NextOf(size_t file, BatchSource& batches, const SchemaPtr& schema) {
    if (!batches && texts_.empty()) {
      ARROW_ASSIGN_OR_RAISE(const Reader reader, OpenColumnar(context_, inputs_[file]));
      batches = [reader] { return reader->Next(); };
    } else if (!batches) {
      ARROW_ASSIGN_OR_RAISE(batches, texts_[file].Read(formats_[file]));
    }
    const Result<BatchPtr> batch = batches();
    guessed_wrong_ = is_guess_ && Is(batch.status(), ErrorCode::kSchemaMismatch);
    if (!batch.ok() || !*batch) return batch;
    if (texts_.empty()) {
      ARROW_RETURN_NOT_OK((*batch)->Validate());
      ARROW_RETURN_NOT_OK(
          context_.ForEach((*batch)->num_columns(), (*batch)->num_rows() * 8, [&](size_t i) {
            return Annotate((*batch)->column(static_cast<int>(i))->ValidateFull(),
                            fmt::format("column '{}'", schemas_[file]->fields()[i]->name()));
          }));
    }
    const FieldIndex in_file(schemas_[file]->fields());
    arrow::ArrayVector columns;
    for (const FieldPtr& field : schema->fields()) {
      const auto index = in_file.Find(field->name());
      ArrayPtr& values =
          columns.emplace_back(index ? (*batch)->column(*index)
                                     : std::make_shared<arrow::NullArray>((*batch)->num_rows()));
      if (!values->type()->Equals(field->type()))
        ARROW_RETURN_NOT_OK(
            Conform(values, field->type(), field->name(), truncate_nanoseconds_).Value(&values));
    }
    return arrow::RecordBatch::Make(schema, (*batch)->num_rows(), std::move(columns));
  }

  const Context& context_;
  const FileSource& source_;
  SchemaPtr table_;
  bool truncate_nanoseconds_;
  Purpose purpose_;
  const std::vector<Input> inputs_;
  std::vector<TextFile> texts_;  // Empty, or one for each input.

  std::vector<std::vector<ColumnFormat>> formats_;
  std::vector<SchemaPtr> schemas_;  // With the table's names.
  std::set<std::string> names_in_files_;
  bool is_guess_ = false;
  bool guessed_wrong_ = false;
};

}  // namespace

Result<std::unique_ptr<FileRows>> FileRows::Open(const Context& context, const FileSource& source,
                                                 SchemaPtr table, bool truncate_nanoseconds,
                                                 Purpose purpose) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Input> inputs, FindInputs(context, source));
  auto files = std::make_unique<Files>(context, source, std::move(table), truncate_nanoseconds,
                                       purpose, std::move(inputs));
  ARROW_RETURN_NOT_OK(files->OpenText());
  return files;
}

}  // namespace ebro
