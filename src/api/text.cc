#include "ebro/text.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/datetime.h"
#include "base/json_writer.h"
#include "protocol/schema.h"

namespace ebro {

Result<Timestamp> ParseTime(std::string_view text) {
  if (const auto micros = ParseTimestamp(text, Zone::kApply))
    return Timestamp(std::chrono::microseconds(*micros));
  return Error(ErrorCode::kInvalidArgument, "'{}' is not a time; write it as 2026-03-01T12:00:00Z",
               text);
}

Result<Timestamp> ParseZonedTime(std::string_view text) {
  if (ParseTimestamp(text, Zone::kRequire) || !ParseTime(text).ok()) return ParseTime(text);
  return Error(ErrorCode::kInvalidArgument,
               "'{}' needs a time zone, as in 2026-03-01T12:00:00Z or 2026-03-01T13:00:00+01:00",
               text);
}

std::string ValueToText(const arrow::Array& values, int64_t row) { return PlainText(values, row); }

std::string ToJsonLines(const arrow::RecordBatch& batch) {
  const arrow::StructArray rows(arrow::struct_(batch.schema()->fields()), batch.num_rows(),
                                batch.columns());
  JsonWriter json;
  for (int64_t row = 0; row < rows.length(); ++row) json.Value(rows, row).EndLine();
  return json.Finish();
}

std::string ToJsonString(std::string_view text) { return JsonText(text); }

std::string TypeToText(const arrow::DataType& type) { return TypeName(type); }

}  // namespace ebro
