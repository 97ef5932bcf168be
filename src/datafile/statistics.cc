#include "datafile/statistics.h"

#include <algorithm>
#include <cmath>

#include <arrow/api.h>

#include "base/datetime.h"
#include "base/json_writer.h"
#include "base/value_text.h"
#include "expr/ast.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::Type;
using NamePath = std::vector<std::string>;

void CollectColumns(const arrow::FieldVector& fields, const NamePath& parent, int& leaf,
                    std::vector<StatisticsPlan::Column>& columns) {
  for (const FieldPtr& field : fields) {
    NamePath names = parent;
    names.push_back(field->name());
    if (IsStruct(*field->type())) {
      CollectColumns(field->type()->fields(), names, leaf, columns);
    } else {
      columns.push_back({std::move(names), field->type(), leaf});
      leaf += CountLeaves(*field->type());
    }
  }
}

/// The physical paths of the columns that `delta.dataSkippingStatsColumns` names.
Result<std::vector<NamePath>> ChosenColumns(const TableDefinition& table, const std::string& list) {
  ARROW_ASSIGN_OR_RAISE(std::vector<NamePath> paths,
                        Annotate(ParseNames(list), property::kStatsColumns));
  for (NamePath& path : paths) {
    arrow::FieldVector fields = table.schema->fields();
    for (std::string& name : path) {
      const auto index = FindField(fields, name);
      if (!index) {
        return Error(ErrorCode::kInvalidArgument, "{} names '{}', which is not a column",
                     property::kStatsColumns, name);
      }
      const FieldPtr field = fields[*index];
      name = table.PhysicalName(*field);
      fields = field->type()->fields();
    }
  }
  return paths;
}

std::string Quoted(std::string_view text) { return JsonText(text); }

/// A bound in JSON; unset for one that readers could not parse.
std::optional<std::string> FormatBound(const ValueRange::Value& value, bool is_max,
                                       const arrow::DataType& type, int64_t prefix_length) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    const auto bound =
        is_max ? ShortUpperBound(*text, prefix_length) : ShortLowerBound(*text, prefix_length);
    return bound ? std::optional(Quoted(*bound)) : std::nullopt;
  }
  if (const auto* real = std::get_if<double>(&value)) {
    if (std::isinf(*real)) return std::nullopt;
    return type.id() == Type::FLOAT ? FormatFloat(static_cast<float>(*real)) : FormatFloat(*real);
  }
  const __int128 integer = std::get<__int128>(value);
  const auto low = static_cast<int64_t>(integer);
  if (type.id() == Type::DECIMAL128) {
    return FormatDecimal({static_cast<int64_t>(integer >> 64), static_cast<uint64_t>(low)},
                         As<arrow::DecimalType>(type).scale());
  }
  if (is_integer(type.id())) return std::to_string(low);
  const int64_t days = type.id() == Type::DATE32 ? low : FloorDiv(low, kMicrosPerDay);
  if (const auto year = ToCivilDay(days).year(); year < 1 || year > 9999) return std::nullopt;
  if (type.id() == Type::DATE32) return Quoted(FormatDate(days));
  return Quoted(FormatTimestamp(low, 'T', 3) + (type.Equals(TimestampType()) ? "Z" : ""));
}

/// Writes one of minValues, maxValues and nullCount, nested as the columns are.
void WriteSection(const StatisticsPlan& plan, std::string_view key,
                  const std::function<std::optional<std::string>(size_t)>& value_of,
                  JsonWriter& json) {
  json.Key(key).BeginObject();
  NamePath open;
  for (size_t i = 0; i < plan.columns.size(); ++i) {
    const auto value = value_of(i);
    if (!value) continue;
    const auto parents = std::span(plan.columns[i].names).first(plan.columns[i].names.size() - 1);
    for (; std::ranges::mismatch(open, parents).in1 != open.end(); open.pop_back())
      json.EndObject();
    while (open.size() < parents.size())
      json.Key(open.emplace_back(parents[open.size()])).BeginObject();
    json.Key(plan.columns[i].names.back()).Raw(*value);
  }
  for (size_t depth = 0; depth <= open.size(); ++depth) json.EndObject();
}

TypePtr Nest(std::span<const std::pair<NamePath, TypePtr>> fields, size_t depth) {
  if (!fields.empty() && fields[0].first.size() == depth) return fields[0].second;
  arrow::FieldVector members;
  while (!fields.empty()) {
    const std::string& name = fields[0].first[depth];
    const size_t count =
        std::ranges::find_if(fields, [&](const auto& it) { return it.first[depth] != name; }) -
        fields.begin();
    members.push_back(arrow::field(name, Nest(fields.first(count), depth + 1)));
    fields = fields.subspan(count);
  }
  return arrow::struct_(members);
}

}  // namespace

bool HasBounds(const arrow::DataType& type) {
  const Type::type id = type.id();
  return is_numeric(id) || is_decimal(id) || id == Type::STRING || id == Type::DATE32 ||
         id == Type::TIMESTAMP;
}

int64_t StringPrefixLength(const Properties& properties) {
  return std::clamp<int64_t>(
      IntegerProperty(properties, property::kStringPrefixLength).value_or(32), 1, INT32_MAX);
}

TypePtr NestFields(const std::vector<std::pair<NamePath, TypePtr>>& fields) {
  return Nest(fields, 0);
}

Result<StatisticsPlan> StatisticsPlan::Make(const TableDefinition& table) {
  StatisticsPlan plan{.prefix_length = StringPrefixLength(table.properties()),
                      .marks_tight_bounds = Supports(table.protocol, "deletionVectors")};
  int leaf = 0;
  CollectColumns(table.DataSchema()->fields(), {}, leaf, plan.columns);
  if (table.row_id_column) plan.columns.resize(plan.columns.size() - 2);
  std::vector<NamePath> chosen = table.clustering;  // The protocol asks for these in any case.
  if (const auto list = TextProperty(table.properties(), property::kStatsColumns)) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<NamePath> listed, ChosenColumns(table, *list));
    chosen.insert(chosen.end(), listed.begin(), listed.end());
  } else {
    const int64_t most =
        IntegerProperty(table.properties(), property::kIndexedColumns).value_or(32);
    if (most < 0 || most >= std::ssize(plan.columns)) return plan;
    for (const Column& column : std::span(plan.columns).first(most)) chosen.push_back(column.names);
  }
  std::erase_if(plan.columns, [&](const Column& column) {
    return std::ranges::none_of(chosen, [&](const NamePath& path) {
      return std::ranges::mismatch(path, column.names).in1 == path.end();
    });
  });
  return plan;
}

TypePtr StatisticsPlan::StructType() const {
  std::vector<std::pair<NamePath, TypePtr>> bounds;
  std::vector<std::pair<NamePath, TypePtr>> counts;
  for (const Column& column : columns) {
    if (HasBounds(*column.type)) bounds.emplace_back(column.names, column.type);
    counts.emplace_back(column.names, arrow::int64());
  }
  arrow::FieldVector fields = {arrow::field("numRecords", arrow::int64())};
  if (!bounds.empty()) {
    fields.insert(fields.end(), {arrow::field("minValues", NestFields(bounds)),
                                 arrow::field("maxValues", NestFields(bounds))});
  }
  if (!counts.empty()) fields.push_back(arrow::field("nullCount", NestFields(counts)));
  if (marks_tight_bounds) fields.push_back(arrow::field("tightBounds", arrow::boolean()));
  return arrow::struct_(fields);
}

FileStatistics::FileStatistics(const StatisticsPlan& plan)
    : plan_(&plan), nulls_(plan.columns.size(), 0), ranges_(plan.columns.size()) {}

void FileStatistics::Include(const EncodedRowGroup& group) {
  Include(group.rows, [&](const StatisticsPlan::Column& column) {
    const EncodedChunk& chunk = group.chunks[column.first_leaf];
    return Summary{is_nested(column.type->id()) ? chunk.outer_nulls : chunk.nulls, chunk.range};
  });
}

void FileStatistics::Include(int64_t rows,
                             const std::function<Summary(const StatisticsPlan::Column&)>& of) {
  rows_ += rows;
  for (size_t i = 0; i < nulls_.size(); ++i) {
    const auto [more, range] = of(plan_->columns[i]);
    std::optional<int64_t>& nulls = nulls_[i];
    nulls = nulls && more ? std::optional(*nulls + *more) : std::nullopt;
    if (HasBounds(*plan_->columns[i].type)) ranges_[i].Include(range);
  }
}

std::string FileStatistics::ToJson() const {
  JsonWriter json;
  json.BeginObject().Field("numRecords", rows_);
  for (const bool is_max : {false, true}) {
    const auto bound = [&](size_t i) -> std::optional<std::string> {
      if (!ranges_[i].usable()) return std::nullopt;
      return FormatBound(is_max ? ranges_[i].max : ranges_[i].min, is_max, *plan_->columns[i].type,
                         plan_->prefix_length);
    };
    WriteSection(*plan_, is_max ? "maxValues" : "minValues", bound, json);
  }
  const auto null_count = [&](size_t i) {
    const std::optional<int64_t>& nulls = nulls_[i];
    return nulls ? std::optional(std::to_string(*nulls)) : std::nullopt;
  };
  WriteSection(*plan_, "nullCount", null_count, json);
  if (plan_->marks_tight_bounds) json.Field("tightBounds", true);
  return json.EndObject().Finish();
}

}  // namespace ebro
