#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrays.h"
#include "ingest/spellings.h"

namespace ebro {

/// How the text of a column, or of a part of one, becomes values. Immutable.
struct ColumnFormat {
  std::string name;  // In the file.
  /// Its name for the table, and its type. Null for a column without a name, which is left out.
  FieldPtr field;
  std::vector<ColumnFormat> children;
  /// Whether the type is inferred, so that it must not even lose a leading zero.
  bool inferred = false;
  /// Unset if no value has shown it yet. Only values that read the same either way pass then.
  std::optional<char> decimal_mark;
  std::optional<DateOrder> date_order;
  bool truncates_nanoseconds = false;
  bool keeps_json = false;  // As text, for a variant column to parse.
};

/// The fields of those that have one.
SchemaPtr SchemaOf(const std::vector<ColumnFormat>& formats);

/// Appends the values of one flat column, which are never rounded or cut.
class CellReader {
 public:
  CellReader(const ColumnFormat& format, arrow::ArrayBuilder& builder);

  /// False if the column cannot hold what `text` spells. The builder must have room for a value.
  /// In a column that is not text, a word such as NA gives null. Throws std::bad_alloc.
  bool Append(std::string_view text);

  /// Why `Append` refused a text.
  Status Refusal(std::string_view text) const;

 private:
  bool AppendValue(std::string_view text);
  std::optional<SpeltNumber> Number(std::string_view text);
  std::optional<int64_t> Micros(std::string_view text) const;

  const ColumnFormat& format_;
  arrow::ArrayBuilder& builder_;
  const arrow::DataType& type_;
  std::string scratch_;
};

}  // namespace ebro
