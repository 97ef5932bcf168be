#include "protocol/properties.h"

#include <algorithm>
#include <span>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/suggest.h"

namespace ebro {
namespace {

std::optional<int64_t> ParseInteger(std::string_view text) {
  int64_t value = 0;
  return absl::SimpleAtoi(text, &value) ? std::optional(value) : std::nullopt;
}

/// `amount` times the factor of `unit`, if both are valid and the product fits.
std::optional<int64_t> Scale(std::string_view amount, std::string_view unit,
                             const std::map<std::string_view, int64_t>& factors) {
  const auto count = ParseInteger(amount);
  const auto factor = factors.find(unit);
  int64_t product = 0;
  if (!count || *count < 0 || factor == factors.end() ||
      __builtin_mul_overflow(*count, factor->second, &product)) {
    return std::nullopt;
  }
  return product;
}

std::optional<int64_t> ParseBytes(std::string_view text) {
  absl::ConsumeSuffix(&text, "b");
  const size_t digits = std::min(text.size(), text.find_first_of("kmg"));
  return Scale(text.substr(0, digits), text.substr(digits),
               {{"", 1}, {"k", 1 << 10}, {"m", 1 << 20}, {"g", 1 << 30}});
}

std::optional<int64_t> ParseDuration(std::string_view text) {
  absl::ConsumePrefix(&text, "interval");
  const std::vector<std::string_view> words = absl::StrSplit(text, ' ', absl::SkipEmpty());
  if (words.empty() || words.size() % 2 != 0) return std::nullopt;
  int64_t total = 0;
  for (size_t i = 0; i < words.size(); i += 2) {
    const auto part = Scale(words[i], absl::StripSuffix(words[i + 1], "s"),
                            {{"millisecond", 1},
                             {"second", 1000},
                             {"minute", 60'000},
                             {"hour", 3'600'000},
                             {"day", 86'400'000},
                             {"week", 604'800'000}});
    if (!part || __builtin_add_overflow(total, *part, &total)) return std::nullopt;
  }
  return total;
}

/// What a property's value may be. `accepts` gets it in lower case.
struct Rule {
  std::string expected;
  std::function<bool(std::string_view)> accepts;
};

Rule OneOf(const std::string& choices) {
  return {choices, [choices](std::string_view value) {
            const std::vector<std::string_view> all = absl::StrSplit(choices, ", ");
            return std::ranges::contains(all, value);
          }};
}

Rule Between(int64_t least, int64_t most) {
  return {fmt::format("a whole number from {} to {}", least, most), [=](std::string_view value) {
            const auto number = ParseInteger(value);
            return number >= least && number <= most;
          }};
}

const std::map<std::string_view, Rule>& Rules() {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  static const Rule boolean = OneOf("true, false");
  static const Rule duration = {"a duration such as 'interval 7 days'",
                                [](auto value) { return ParseDuration(value).has_value(); }};
  static const std::map<std::string_view, Rule> rules = {
      {property::kAppendOnly, boolean},
      {property::kChangeDataFeed, boolean},
      {property::kCheckpointInterval, Between(1, kMost)},
      {property::kCheckpointPolicy, OneOf("classic, v2")},
      {property::kCodec, OneOf("zstd, snappy, gzip, lz4, lz4_raw, uncompressed, none")},
      {property::kColumnMapping, OneOf("none, name, id")},
      {property::kDeletedFileRetention, duration},
      {property::kDeletionVectors, boolean},
      {property::kFormatVersion,
       {"1.0.0 or 2.x.x", [](auto value) { return value == "1.0.0" || value.starts_with("2."); }}},
      {property::kIcebergV1, boolean},
      {property::kIcebergV2, boolean},
      {property::kPartitionsInFiles, boolean},
      {property::kVariantShredding, boolean},
      {property::kInCommitTimestamps, boolean},
      {property::kIndexedColumns, Between(-1, kMost)},
      {property::kMinReaderVersion, Between(1, 3)},
      {property::kMinWriterVersion, Between(1, 7)},
      {property::kRandomPrefixLength, Between(1, 32)},
      {property::kRandomizePrefixes, boolean},
      {property::kRowTracking, boolean},
      {property::kRowTrackingSuspended, boolean},
      {property::kStatsAsJson, boolean},
      {property::kStatsAsStruct, boolean},
      {property::kStatsColumns, {"column names", [](auto) { return true; }}},
      {property::kStringPrefixLength, Between(1, kMost)},
      {property::kTargetFileSize,
       {"a size such as '100mb'", [](auto value) { return ParseBytes(value) > 0; }}},
      {property::kTransactionRetention, duration},
      {property::kTypeWidening, boolean},
      {property::kAutoCompact, boolean},
      {property::kOptimizeWrite, boolean},
      {property::kLogCleanUp, boolean},
      {property::kLogRetention, duration},
      // These direct only other engines.
      {"delta.checkpointRetentionDuration", duration},
      {"delta.isolationLevel", OneOf("serializable, writeserializable")},
  };
  return rules;
}

int64_t RetentionMs(const Properties& properties, std::string_view key, int64_t days) {
  constexpr int64_t kForEver = 365'000 * kDayMs;
  if (!TextProperty(properties, key)) return days * kDayMs;
  return std::min(DurationProperty(properties, key).value_or(kForEver), kForEver);
}

}  // namespace

std::optional<std::string> TextProperty(const Properties& properties, std::string_view key) {
  const auto found = properties.find(std::string(key));
  return found == properties.end() ? std::nullopt : std::optional(found->second);
}

std::string ChoiceProperty(const Properties& properties, std::string_view key) {
  return absl::AsciiStrToLower(TextProperty(properties, key).value_or(""));
}

bool BooleanProperty(const Properties& properties, std::string_view key, bool fallback) {
  const std::string value = ChoiceProperty(properties, key);
  return value == "true" || (fallback && value != "false");
}

std::optional<int64_t> IntegerProperty(const Properties& properties, std::string_view key) {
  return ParseInteger(ChoiceProperty(properties, key));
}

std::optional<int64_t> BytesProperty(const Properties& properties, std::string_view key) {
  return ParseBytes(ChoiceProperty(properties, key));
}

std::optional<int64_t> DurationProperty(const Properties& properties, std::string_view key) {
  return ParseDuration(ChoiceProperty(properties, key));
}

int64_t FileRetentionMs(const Properties& properties) {
  return RetentionMs(properties, property::kDeletedFileRetention, 7);
}

int64_t LogRetentionMs(const Properties& properties) {
  return RetentionMs(properties, property::kLogRetention, 30);
}

int64_t CheckpointInterval(const Properties& properties) {
  const int64_t interval = IntegerProperty(properties, property::kCheckpointInterval).value_or(0);
  return interval > 0 ? interval : 10;
}

int64_t TargetFileSize(const Properties& properties) {
  return std::max<int64_t>(
      1, BytesProperty(properties, property::kTargetFileSize).value_or(128 << 20));
}

bool IsInternalProperty(std::string_view key) {
  return key == property::kMaxColumnId || key == property::kInCommitTimestampsSince ||
         key == property::kInCommitTimestampsSinceTime || key == property::kRowIdColumn ||
         key == property::kRowVersionColumn || key == property::kProtectedBefore;
}

Result<Properties> NormalizeProperties(const Properties& properties) {
  Properties normalized;
  for (const auto& [key, value] : properties) {
    // One table's properties may be given to another, which keeps these up for itself.
    if (IsInternalProperty(key)) continue;
    if (!absl::StartsWithIgnoreCase(key, "delta.") || key.starts_with(property::kFeaturePrefix) ||
        key.starts_with(property::kConstraintPrefix)) {
      normalized[key] = value;
      continue;
    }
    const auto rule = std::ranges::find_if(
        Rules(), [&](const auto& known) { return absl::EqualsIgnoreCase(known.first, key); });
    if (rule == Rules().end()) {
      std::vector<std::string> known;
      for (const auto& [name, ignored] : Rules()) known.emplace_back(name);
      return Error(ErrorCode::kInvalidArgument, "'{}' is not a table property that Ebro knows{}",
                   key, Suggest(key, known));
    }
    if (!rule->second.accepts(absl::AsciiStrToLower(value))) {
      return Error(ErrorCode::kInvalidArgument, "the table property {} cannot be '{}'; it takes {}",
                   rule->first, value, rule->second.expected);
    }
    normalized[std::string(rule->first)] = value;
  }
  return normalized;
}

}  // namespace ebro
