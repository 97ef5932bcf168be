#include "upkeep/hive_layout.h"

#include <absl/strings/str_split.h>
#include <arrow/api.h>
#include <arrow/util/uri.h>
#include <fmt/ranges.h>

#include "base/value_text.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

using Text = std::optional<std::string>;

/// A value as the log records it. Fails if it is not one of the type.
Result<Text> Respell(const Text& text, const TypePtr& type) {
  if (!text) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(type));
  ARROW_ASSIGN_OR_RAISE(const bool parsed, AppendParsed(*builder, *text));
  if (!parsed)
    return Error(ErrorCode::kSchemaMismatch, "'{}' is not a valid {}", *text, TypeName(*type));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr value, builder->Finish());
  return FormatPartitionValue(*value, 0);
}

/// Only a type that gives each value back as it is spelt, so that "007" stays text.
TypePtr GuessType(const std::map<Text, Text>& values) {
  if (!values.rbegin()->first) return arrow::utf8();
  for (const TypePtr& type : {arrow::int64(), arrow::date32(), arrow::boolean()}) {
    const auto keeps_spelling = [&](const auto& it) {
      const Result<Text> logged = Respell(it.first, type);
      return logged.ok() && *logged == it.first;
    };
    if (std::ranges::all_of(values, keeps_spelling)) return type;
  }
  return arrow::utf8();
}

}  // namespace

Result<HiveLayout> HiveLayout::Of(const std::vector<std::string>& paths,
                                  const arrow::FieldVector& types) {
  HiveLayout layout;
  std::vector<std::string> first_names;
  for (const std::string& path : paths) {
    std::vector<std::string> names;
    PartitionKey& key = layout.keys.emplace_back();
    const std::vector<std::string_view> segments = absl::StrSplit(path, '/');
    for (const std::string_view directory : std::span(segments).first(segments.size() - 1)) {
      const size_t equals = directory.find('=');
      if (equals == directory.npos || equals == 0) continue;
      names.push_back(arrow::util::UriUnescape(directory.substr(0, equals)));
      const std::string value = arrow::util::UriUnescape(directory.substr(equals + 1));
      key.push_back(MeansNullPartition(value) ? Text() : value);
    }
    if (layout.keys.size() == 1) first_names = names;
    if (!std::ranges::equal(names, first_names, {}, FoldCase, FoldCase)) {
      return Error(ErrorCode::kInvalidArgument,
                   "{} is partitioned by [{}], but {} by [{}]; all files must agree", paths[0],
                   fmt::join(first_names, ", "), path, fmt::join(names, ", "));
    }
  }
  for (size_t i = 0; i < first_names.size(); ++i) {
    std::map<Text, Text> spellings;
    for (const PartitionKey& key : layout.keys) spellings[key[i]];
    const auto known = FindField(types, first_names[i]);
    const TypePtr type = known ? types[*known]->type() : GuessType(spellings);
    for (auto& [text, logged] : spellings) {
      ARROW_ASSIGN_OR_RAISE(
          logged,
          Annotate(Respell(text, type), fmt::format("the partition column '{}'", first_names[i])));
    }
    for (PartitionKey& key : layout.keys) key[i] = spellings[key[i]];
    layout.columns.push_back(arrow::field(first_names[i], type));
  }
  return layout;
}

}  // namespace ebro
