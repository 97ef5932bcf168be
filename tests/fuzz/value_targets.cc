#include <arrow/api.h>
#include <arrow/json/from_string.h>
#include <arrow/util/compression.h>

#include "base/value_text.h"
#include "datafile/page_header.h"
#include "datafile/snappy.h"
#include "datafile/varint.h"
#include "ebro/streams.h"
#include "ebro/text.h"
#include "expr/bound.h"
#include "jobs/message.h"
#include "log/json_log.h"
#include "protocol/deletion_vector.h"
#include "protocol/partition_values.h"
#include "protocol/schema.h"
#include "targets.h"

namespace ebro::fuzz {
namespace {

/// The least and the greatest values, ordinary ones, and nulls.
BatchPtr SampleRows() {
  const auto rows = arrow::json::ArrayFromJSONString(arrow::struct_(EveryType()->fields()), R"([
      [-128, -32768, -2147483648, -9223372036854775808, -Inf, -1e308, "-9999999.99",
       "-9999999999999999999999999999.9999999999", "", "", false, -719162, -62135596800000000,
       -62135596800000000, [null, ""], [], []],
      [127, 32767, 2147483647, 9223372036854775807, NaN, Inf, "9999999.99",
       "9999999999999999999999999999.9999999999", "\ud83d\ude00\u00df %_", "\u0000", true, 2932896,
       253402300799999999, 253402300799999999, [1, null], [null, 1], [["a", null]]],
      [0, 1, 2, 3, 0.5, -0.0, "1.50", "0.0000000000", "2026-01-31", "12", true, 20484,
       1769817600000000, 0, [2, "b"], [1, 2, 3], [["a", 1], ["b", 2]]],
      [null, null, null, null, null, null, null, null, null, null, null, null, null, null, null,
       null, null]])");
  return arrow::RecordBatch::FromStructArray(rows.ValueOrDie()).ValueOrDie();
}

/// A file for each row, so that statistics decide as much as they can.
DeltaTable TableOf(const Lake& lake, const BatchPtr& rows) {
  for (int64_t row = 0; row < rows->num_rows(); ++row) {
    const auto reader = arrow::RecordBatchReader::Make({rows->Slice(row, 1)}).ValueOrDie();
    Write(Lake::kTable, *reader, {}, lake.connection).ValueOrDie();
  }
  return lake.Open().ValueOrDie();
}

Result<ArrayPtr> ParsePartition(const TableDefinition& table, int column, std::string text) {
  ARROW_ASSIGN_OR_RAISE(
      const FileBatch files,
      ToFileBatch({{"a", {{table.schema->field(column)->name(), std::move(text)}}}}));
  return ParsePartitionValues(table, column, files);
}

ArrayPtr Single(const TypePtr& type, std::string_view bytes) {
  const auto value = arrow::MakeScalar(type, arrow::Buffer::FromString(std::string(bytes)));
  return arrow::MakeArrayFromScalar(*value.ValueOrDie(), 1).ValueOrDie();
}

}  // namespace

void FuzzSchema(std::string_view input) {
  if (const auto type = ParseType(input); Succeeds(type)) TypeToText(**type);
  const auto table = TableDefinition::Make(
      {2, 5},
      {.schema_json = std::string(input), .properties = {{"delta.columnMapping.mode", "id"}}});
  if (!Succeeds(table)) return;
  (*table)->FileSchema();
  WithPlainMetadata(*(*table)->schema);
  const auto again = ParseSchema(SerializeSchema(*(*table)->schema));
  Require(again.ok() && (*again)->Equals(*(*table)->schema), "a schema reads back as it was");
}

void FuzzExpression(std::string_view input) {
  static const BatchPtr rows = SampleRows();
  static const DeltaTable table = TableOf(Lake(), rows);
  Succeeds(MergeClause::Parse(input));
  const Sql sql{std::string(input), {{"p", arrow::MakeScalar(2)}}};
  const auto parsed = ParseSql(sql);
  if (!Succeeds(parsed)) return;
  const auto bound = Bind(*parsed, *EveryType(), 0);
  if (!Succeeds(bound)) return;
  const auto values = Evaluate(*bound, rows->columns(), rows->num_rows());
  if (!Succeeds(values)) return;
  Require((*values)->type()->Equals(bound->type) && (*values)->length() == rows->num_rows() &&
              (*values)->Validate().ok(),
          "the values have the bound type");
  const std::string folded = FoldCase(input);
  if (bound->type->id() != arrow::Type::BOOL || folded.contains("now") ||
      folded.contains("current"))
    return;
  const auto count = table.Count({.filter = sql});
  Require(!Succeeds(count) || *count == As<arrow::BooleanArray>(**values).true_count(),
          "pruning loses and gains no row");
}

void FuzzPartitionValue(std::string_view input) {
  static const DefinitionPtr table =
      TableDefinition::Make({1, 2}, {.schema_json = SerializeSchema(*EveryType())}).ValueOrDie();
  for (int column = 0; !is_nested(*table->schema->field(column)->type()); ++column) {
    const auto value = ParsePartition(*table, column, std::string(input));
    if (!Succeeds(value)) continue;
    const auto text = FormatPartitionValue(**value, 0);
    if (!Succeeds(text)) continue;
    const std::string directory = PartitionDirectory(input, *text);
    Require(directory.find('/') == directory.size() - 1, "a partition is one directory");
    const auto again = ParsePartition(*table, column, text->value_or(""));
    Require(again.ok() && (*again)->Equals(*value, arrow::EqualOptions().nans_equal(true)),
            "a partition value reads back as it was");
  }
}

void FuzzPath(std::string_view input) {
  static const Location table = Location::Parse(Lake::kTable, Lake().connection).ValueOrDie();
  const auto path = table.Resolve(input);
  table.NameOf(input);
  const auto relative = table.RelativePathOf(input);
  if (!Succeeds(path)) return;
  Require(!relative || table.PathOf(*relative) == *path, "both ways lead to one file");
  if (input.starts_with('/') || input.contains('\0')) return;
  Require(table.Resolve(EncodePath(input)).ValueOr("") == table.PathOf(input),
          "an encoded path reads back as it was");
}

/// As a descriptor's text, and as a vector in a file whose checksum is right.
void FuzzDeletionVector(std::string_view input) {
  static const Lake lake;
  static const Location table = Location::Parse(Lake::kTable, lake.connection).ValueOrDie();
  for (const char* kind : {"i", "u", "p"})
    Succeeds(LoadMaskedRows(
        table, DeletionVector{kind, std::string(input), 1, std::ssize(input), 1}, INT32_MAX));
  const auto big_endian = [](uint32_t word) {
    word = std::byteswap<uint32_t>(word);
    return std::string(reinterpret_cast<const char*>(&word), sizeof word);
  };
  const Bytes bytes(reinterpret_cast<const uint8_t*>(input.data()), input.size());
  lake.Put("v", big_endian(input.size()) + std::string(input) + big_endian(ChecksumOf(bytes)));
  const auto rows = RowSet::Deserialize(input.substr(std::min<size_t>(4, input.size())));
  const auto masked = LoadMaskedRows(
      table, DeletionVector{"p", "v", 0, std::ssize(input), rows.ok() ? rows->size() : 1},
      INT32_MAX);
  if (!Succeeds(masked)) return;
  Require(std::ssize(masked->Between(5, 70'000)) == masked->CountBetween(5, 70'000),
          "rows are counted as they are listed");
  Require(RowSet::Deserialize(masked->Serialize()).ValueOrDie().size() == masked->size(),
          "a vector reads back as it was");
}

/// As JSON, and as the size of the metadata, the metadata and the value.
void FuzzVariant(std::string_view input) {
  if (const auto parsed = VariantsFromJson(*Single(arrow::utf8(), input)); Succeeds(parsed))
    Require(VariantsToJson(**parsed).ok(), "a variant from JSON is valid");
  if (input.empty()) return;
  const std::string_view metadata = input.substr(1, static_cast<uint8_t>(input[0]));
  Succeeds(VariantsToJson(
      arrow::StructArray(VariantType(), 1,
                         {Single(arrow::binary(), metadata),
                          Single(arrow::binary(), input.substr(1 + metadata.size()))})));
}

/// Write plans, the offsets of streams, and the messages of jobs.
void FuzzPlan(std::string_view input) {
  if (const auto plan = WritePlan::Deserialize(input); Succeeds(plan)) {
    if (plan->replace_where) Succeeds(BindFilter(*plan->replace_where, *EveryType(), 0));
    if (const auto text = plan->Serialize(); Succeeds(text))
      Require(WritePlan::Deserialize(*text).ok(), "a plan reads back");
  }
  if (const auto offset = SourceOffset::Parse(input); Succeeds(offset))
    Require(SourceOffset::Parse(offset->ToJson()).ValueOrDie() == *offset,
            "an offset reads back as it was");
  for (const char* kind : {"job", "task", "result"}) Succeeds(Message::Parse(input, kind));
}

/// Alone and beside itself, against the library.
void FuzzSnappy(std::string_view input) {
  static const auto library = arrow::util::Codec::Create(Codec::SNAPPY).ValueOrDie();
  ByteBuffer compressed;
  std::ranges::copy(input, compressed.Extend(input.size()));
  Bytes header = compressed.bytes();
  const size_t size = ConsumeVarint(header).value_or(0) % (1 << 20);
  std::array<ByteBuffer, 3> outs;
  for (ByteBuffer& out : outs) out.Reset(size);
  const auto expected = library->Decompress(std::ssize(input), compressed.data(),
                                            static_cast<int64_t>(size), outs[2].data());
  const std::array blocks = {CompressedBlock{compressed.bytes(), {outs[0].data(), size}},
                             CompressedBlock{compressed.bytes(), {outs[1].data(), size}}};
  const bool is_valid = expected.ok() && std::cmp_equal(*expected, size);
  for (size_t count = 1; count <= blocks.size(); ++count) {
    const bool is_taken = SnappyDecompress(std::span(blocks).first(count));
    Require(!is_valid || is_taken, "what the library takes is taken");
    Require(!is_valid || std::ranges::equal(outs.at(count - 1).bytes(), outs[2].bytes()),
            "the bytes are the library's");
  }
}

}  // namespace ebro::fuzz
