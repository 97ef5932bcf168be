#include "ingest/column_formats.h"

#include <algorithm>
#include <map>

#include <absl/strings/ascii.h>
#include <arrow/type.h>

#include "base/value_text.h"
#include "expr/casts.h"
#include "protocol/arrow_types.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using arrow::Type;

std::string Squeezed(std::string_view name) {
  std::string squeezed = FoldCase(name);
  std::erase_if(squeezed, [](char character) {
    return character == ' ' || character == '_' || character == '-';
  });
  return squeezed;
}

template <typename Map>
auto FindFolded(const Map& entries, const std::string& name) {
  return std::ranges::find(entries, FoldCase(name),
                           [](const auto& entry) { return FoldCase(entry.first); });
}

Result<TypePtr> GivenType(const FormatRules& rules, const std::string& name) {
  const auto asked = FindFolded(rules.source.column_types, name);
  const FieldPtr known = rules.table != nullptr ? rules.table->GetFieldByName(name) : nullptr;
  if (asked == rules.source.column_types.end()) return known ? known->type() : nullptr;
  if (!asked->second)
    return Error(ErrorCode::kInvalidArgument, "column_types has a null pointer for '{}'", name);
  ARROW_ASSIGN_OR_RAISE(TypePtr type, ToDeltaType(asked->second, name));
  return type;
}

/// The mark that a column's own values prove, if they do.
std::optional<char> ProvenMark(const Survey& column) {
  if (column.numbers[0].possible == column.numbers[1].possible) return std::nullopt;
  return column.numbers[0].possible ? '.' : ',';
}

std::optional<DateOrder> ProvenOrder(const Survey& column) {
  if (std::ranges::count(column.date_orders, true) != 1) return std::nullopt;
  return static_cast<DateOrder>(std::ranges::find(column.date_orders, true) -
                                column.date_orders.begin());
}

/// What all the columns of a file that prove anything agree on. Text proves nothing.
template <typename Prove>
std::invoke_result_t<Prove, Survey> Consensus(const FormatRules& rules, const SurveyedFile& file,
                                              Prove prove) {
  std::invoke_result_t<Prove, Survey> agreed;
  for (const Survey& column : file.columns.children) {
    const TypePtr given =
        GivenType(rules, TableName(column.name, rules.source, rules.table)).ValueOr(nullptr);
    if (given ? given->id() == Type::STRING : column.numbers[1].are_codes) continue;
    const auto proven = prove(column);
    if (proven && agreed && proven != agreed) return std::nullopt;
    if (proven) agreed = proven;
  }
  return agreed;
}

class Chooser {
 public:
  Chooser(const FormatRules& rules, const std::vector<SurveyedFile>& files) : rules_(rules) {
    for (const SurveyedFile& file : files) {
      agreed_marks_[&file] = Consensus(rules, file, ProvenMark);
      agreed_orders_[&file] = Consensus(rules, file, ProvenOrder);
    }
  }

  bool needs_more = false;

  /// `all` is what every file has shown of the column, and `given` its type if that is settled.
  Result<ColumnFormat> Choose(const SurveyedFile& file, const Survey& own, Survey& all,
                              std::string name, TypePtr given) {
    ColumnFormat format{.name = own.name, .truncates_nanoseconds = rules_.truncate_nanoseconds};
    if (given && given->id() == Type::NA && (all.has_text || all.has_objects || all.has_arrays))
      given = nullptr;
    const Type::type kind = given ? given->id() : Type::NA;
    if (given && IsVariant(*given)) {
      format.field = arrow::field(std::move(name), arrow::utf8());
      format.keeps_json = true;
    } else if (given ? is_nested(kind) : all.only_objects() || all.only_arrays()) {
      ARROW_ASSIGN_OR_RAISE(TypePtr type, ChooseNested(file, own, all, given, format));
      format.field = arrow::field(std::move(name), std::move(type));
    } else {
      format.inferred = !given;
      ARROW_ASSIGN_OR_RAISE(format.decimal_mark, ChooseMark(file, own, given, name));
      const TypePtr type = given ? given : InferFlat(file, all);
      const bool has_sums = !given && type->id() != Type::STRING && !own.total_label.empty();
      if (has_sums && !AsksForMore(file)) {
        return Error(ErrorCode::kInvalidArgument,
                     "{}: '{}' in column '{}' seems to label a row of sums; remove that row, or "
                     "keep it with the option column_types",
                     file.name, own.total_label, name);
      }
      if (is_temporal(type->id()))
        ARROW_RETURN_NOT_OK(ChooseOrder(file, own, name).Value(&format.date_order));
      format.field = arrow::field(std::move(name), type);
    }
    return format;
  }

  /// A copy of a survey in which numbers count as read by the file's own mark, so that files with
  /// different marks can be added up.
  Survey AsRead(const SurveyedFile& file, Survey column) {
    const char mark = ChooseMark(file, column, nullptr, column.name).ValueOr('.').value_or('.');
    column.numbers[0] = column.numbers[mark == '.' ? 0 : 1];
    if (std::ranges::contains(column.date_orders, true)) column.date_orders.fill(true);
    return column;
  }

 private:
  /// Puts a choice off until the rest of the file is surveyed. False if there is no rest.
  bool AsksForMore(const SurveyedFile& file) {
    needs_more = needs_more || !file.is_complete;
    return !file.is_complete;
  }

  TypePtr InferFlat(const SurveyedFile& file, const Survey& all) {
    if (!all.has_values) AsksForMore(file);
    const TypePtr type = all.FlatType('.');
    return type->id() == Type::NA ? arrow::utf8() : type;
  }

  Result<TypePtr> ChooseNested(const SurveyedFile& file, const Survey& own, Survey& all,
                               const TypePtr& given, ColumnFormat& format) {
    const auto choose = [&](const std::string& key, std::string name,
                            const TypePtr& type) -> Result<FieldPtr> {
      const Survey* mine = own.Find(key);
      ARROW_ASSIGN_OR_RAISE(format.children.emplace_back(),
                            Choose(file, mine != nullptr ? *mine : Survey{.name = key},
                                   all.Child(key), std::move(name), type));
      return format.children.back().field;
    };
    if (given && given->id() == Type::MAP) {
      const auto& map = As<arrow::MapType>(*given);
      Survey values{.name = "value"};
      for (const Survey& member : all.children) values.Add(member);
      ARROW_RETURN_NOT_OK(choose("key", "key", map.key_type()));
      ARROW_ASSIGN_OR_RAISE(format.children.emplace_back(),
                            Choose(file, Survey(values), values, "value", map.item_type()));
      return MapOf(map.key_type(), format.children[1].field->type(), true);
    }
    if (given ? given->id() == Type::LIST : all.only_arrays()) {
      ARROW_ASSIGN_OR_RAISE(const FieldPtr element,
                            choose("", "element", given ? given->field(0)->type() : nullptr));
      return arrow::list(element);
    }
    // Fields that no row has are left out, and the write fills them in. JSON in a cell of CSV is
    // not surveyed, so there they are the table's.
    arrow::FieldVector fields;
    if (given && !all.has_objects) {
      for (const FieldPtr& field : given->fields()) all.Child(field->name());
    }
    for (const Survey& child : all.children) {
      const std::string& key = child.name;
      const auto index = given ? FindField(given->fields(), key) : std::nullopt;
      ARROW_ASSIGN_OR_RAISE(fields.emplace_back(),
                            choose(key, key, index ? given->field(*index)->type() : nullptr));
    }
    if (!fields.empty() || given) return arrow::struct_(fields);
    AsksForMore(file);
    return arrow::utf8();
  }

  Result<std::optional<char>> ChooseMark(const SurveyedFile& file, const Survey& own,
                                         const TypePtr& given, const std::string& name) {
    if (rules_.source.decimal) return rules_.source.decimal;
    if (const auto proven = ProvenMark(own)) return proven;
    const auto agreed = agreed_marks_.at(&file);
    const bool dot_will_do = !file.suggests_decimal_comma && !own.ambiguous_number.contains(',');
    if (!own.numbers[0].possible) return agreed.value_or('.');
    if (own.ambiguous_number.empty() || (given && !IsNumber(*given))) return std::nullopt;
    // Where a dot is the custom, a comma in another column is too little to go against it.
    if (dot_will_do ? agreed != ',' : agreed.has_value()) return agreed.value_or('.');
    if (AsksForMore(file)) return std::nullopt;
    return Error(ErrorCode::kInvalidArgument,
                 "{}: in column '{}', '{}' may have a decimal mark or a thousands separator; set "
                 "the option decimal to '.' or ','",
                 file.name, name, own.ambiguous_number);
  }

  Result<std::optional<DateOrder>> ChooseOrder(const SurveyedFile& file, const Survey& own,
                                               const std::string& name) {
    static const std::map<std::string, DateOrder> orders = {
        {"dmy", kDayFirst}, {"mdy", kMonthFirst}, {"ymd", kYearFirst}};
    const std::string& option = rules_.source.date_order;
    if (orders.contains(option)) return orders.at(option);
    if (!option.empty())
      return Error(ErrorCode::kInvalidArgument, "date_order cannot be '{}'; it is dmy, mdy or ymd",
                   option);
    if (const auto proven = ProvenOrder(own)) return proven;
    const auto* first = std::ranges::find(own.date_orders, true);
    if (first == own.date_orders.end())
      return kDayFirst;  // Some value is no date, and is reported.
    if (own.ambiguous_date.empty())
      return file.is_complete
                 ? std::optional(static_cast<DateOrder>(first - own.date_orders.begin()))
                 : std::nullopt;
    if (const auto agreed = agreed_orders_.at(&file); agreed && own.date_orders[*agreed])
      return agreed;
    if (AsksForMore(file)) return std::nullopt;
    return Error(ErrorCode::kInvalidArgument,
                 "{}: in column '{}', the date '{}' can be read in more than one way; set the "
                 "option date_order to dmy, mdy or ymd",
                 file.name, name, own.ambiguous_date);
  }

  const FormatRules& rules_;
  std::map<const SurveyedFile*, std::optional<char>> agreed_marks_;
  std::map<const SurveyedFile*, std::optional<DateOrder>> agreed_orders_;
};

}  // namespace

std::string TableName(const std::string& name, const FileSource& source,
                      const arrow::Schema* table) {
  std::string result(absl::StripAsciiWhitespace(name));
  if (const auto renamed = FindFolded(source.rename, result); renamed != source.rename.end())
    result = renamed->second;
  if (table == nullptr || table->GetFieldIndex(result) >= 0) return result;
  if (const auto index = FindField(table->fields(), result)) return table->field(*index)->name();
  std::vector<std::string> similar = table->field_names();
  std::erase_if(similar, [squeezed = Squeezed(result)](const std::string& other) {
    return Squeezed(other) != squeezed;
  });
  return similar.size() == 1 ? similar[0] : result;
}

Result<std::optional<std::vector<std::vector<ColumnFormat>>>> ChooseFormats(
    const FormatRules& rules, const std::vector<SurveyedFile>& files) {
  Chooser chooser(rules, files);
  // A column without a name, as a spreadsheet's last or pandas' first, is kept if it has values.
  const auto name_of = [&](const SurveyedFile& file, const Survey& column) {
    const std::string name = absl::StripAsciiWhitespace(column.name).empty()
                                 ? fmt::format("_c{}", &column - file.columns.children.data())
                                 : column.name;
    return TableName(name, rules.source, rules.table);
  };
  Survey all;
  for (const SurveyedFile& file : files) {
    for (const Survey& column : file.columns.children)
      all.Child(FoldCase(name_of(file, column))).Add(chooser.AsRead(file, column));
  }
  std::vector<std::vector<ColumnFormat>> formats;
  for (const SurveyedFile& file : files) {
    auto& columns = formats.emplace_back();
    for (const Survey& column : file.columns.children) {
      const std::string name = name_of(file, column);
      if (column.name.empty() && !column.has_text) {
        columns.emplace_back();
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(TypePtr given, GivenType(rules, name));
      ARROW_ASSIGN_OR_RAISE(
          columns.emplace_back(),
          chooser.Choose(file, column, all.Child(FoldCase(name)), name, std::move(given)));
    }
  }
  if (chooser.needs_more) return std::nullopt;
  return formats;
}

}  // namespace ebro
