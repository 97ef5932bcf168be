#include "protocol/partition_values.h"

#include <arrow/api.h>

#include "base/datetime.h"
#include "base/value_text.h"
#include "protocol/schema.h"
#include "storage/location.h"

namespace ebro {
namespace {

constexpr std::string_view kHiveNull = "__HIVE_DEFAULT_PARTITION__";

std::string_view TextAt(const arrow::MapArray& maps, int64_t row, std::string_view key) {
  const auto& keys = As<arrow::StringArray>(*maps.keys());
  const auto& items = As<arrow::StringArray>(*maps.items());
  int64_t found = -1;
  for (int64_t i = maps.value_offset(row); i < maps.value_offset(row + 1) && found < 0; ++i) {
    if (keys.GetView(i) == key) found = i;
  }
  for (int64_t i = maps.value_offset(row); i < maps.value_offset(row + 1) && found < 0; ++i) {
    if (FoldCase(keys.GetView(i)) == FoldCase(key)) found = i;
  }
  return found < 0 || items.IsNull(found) ? "" : items.GetView(found);
}

/// Some writers spell a whole number "2021.0".
std::string_view WithoutZeroFraction(std::string_view text) {
  const size_t last = text.find_last_not_of('0');
  return last != text.npos && text[last] == '.' ? text.substr(0, last) : text;
}

std::string EscapeForHive(std::string_view text) {
  return PercentEncode(text, [](unsigned char byte) {
    constexpr std::string_view kReserved = "\"#%'*/:=?\\{[]^\x7F";
    return byte < 0x20 || kReserved.contains(static_cast<char>(byte));
  });
}

}  // namespace

Result<ArrayPtr> ParsePartitionValues(const TableDefinition& table, int column,
                                      const FileBatch& files) {
  const arrow::Field& field = *table.schema->field(column);
  const std::string key = table.PhysicalName(field);
  const ArrayPtr maps = files.column("partitionValues");
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(field.type()));
  for (int64_t row = 0; row < files.size(); ++row) {
    std::string_view text = TextAt(As<arrow::MapArray>(*maps), row, key);
    if (text.empty()) {
      ARROW_RETURN_NOT_OK(builder->AppendNull());
      continue;
    }
    if (arrow::is_integer(field.type()->id())) text = WithoutZeroFraction(text);
    ARROW_ASSIGN_OR_RAISE(const bool parsed, AppendParsed(*builder, text));
    if (parsed) continue;
    if (text != kHiveNull) {
      return Error(ErrorCode::kCorruptTable,
                   "the partition value '{}' of {} is not a valid {} for '{}'", text,
                   files.path(row), TypeName(*field.type()), field.name());
    }
    ARROW_RETURN_NOT_OK(builder->AppendNull());
  }
  return builder->Finish();
}

bool MeansNullPartition(std::string_view text) { return text.empty() || text == kHiveNull; }

Result<std::optional<std::string>> FormatPartitionValue(const arrow::Array& values, int64_t row) {
  if (values.IsNull(row)) return std::nullopt;
  if (values.type_id() == arrow::Type::TIMESTAMP) {
    const int64_t micros = As<arrow::TimestampArray>(values).Value(row);
    return values.type()->Equals(TimestampType()) ? FormatTimestamp(micros, 'T', 6) + "Z"
                                                  : FormatTimestamp(micros, ' ', 6);
  }
  std::string text = FormatValue(values, row);
  if (MeansNullPartition(text)) return std::nullopt;
  if (!IsValidUtf8(text)) {
    return Error(ErrorCode::kSchemaMismatch,
                 "a partition value is not valid UTF-8, so the log cannot hold it");
  }
  return text;
}

std::string PartitionDirectory(std::string_view column, const std::optional<std::string>& value) {
  // Readers take values from the log, so a name that is too long for a file system can be cut.
  constexpr size_t kLongestName = 240;
  std::string name =
      EscapeForHive(column) + "=" + EscapeForHive(value.value_or(std::string(kHiveNull)));
  if (name.size() > kLongestName) {
    size_t end = kLongestName;
    while (!StartsCharacter(name[end]) || name[end - 1] == '%' || name[end - 2] == '%') --end;
    name.resize(end);
  }
  return name + "/";
}

}  // namespace ebro
