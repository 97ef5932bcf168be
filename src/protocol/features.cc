#include "protocol/features.h"

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include <absl/strings/match.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/ranges.h>

#include "base/suggest.h"
#include "protocol/properties.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

constexpr int kListingReader = 3;  // The versions from which a protocol lists its features.
constexpr int kListingWriter = 7;

using Trigger = std::function<bool(const arrow::Schema&, const Properties&)>;

Trigger Enabled(std::string_view key) {
  return [key](const auto&, const auto& properties) { return BooleanProperty(properties, key); };
}

Trigger Chosen(std::string_view key, const std::set<std::string>& choices) {
  return [=](const auto&, const auto& properties) {
    return choices.contains(ChoiceProperty(properties, key));
  };
}

Trigger PropertyUnder(std::string_view prefix) {
  return [prefix](const auto&, const Properties& properties) {
    return std::ranges::any_of(properties,
                               [&](const auto& entry) { return entry.first.starts_with(prefix); });
  };
}

Trigger FieldWith(const std::function<bool(const arrow::Field&)>& test) {
  return [test](const auto& schema, const auto&) { return AnyField(schema.fields(), test); };
}

Trigger FieldMetadata(std::string_view key) {
  return FieldWith([key](const auto& field) { return !MetadataOf(field, key).is_null(); });
}

enum class Writing : uint8_t {
  kHonoured,
  kUnlessActive,  // A table may list the feature, as long as it does not use it.
};

struct Feature {
  std::string_view name;
  int reader_version;  // The lowest versions that can support it.
  int writer_version;
  Writing writing;
  Trigger active;  // Unset if only the protocol can ask for it.
};

const std::vector<Feature>& Features() {
  using enum Writing;
  static const Trigger has_variant =
      FieldWith([](auto& field) { return IsVariant(*field.type()); });
  static const Trigger has_ntz =
      FieldWith([](auto& field) { return field.type()->Equals(TimestampNtzType()); });
  static const std::vector<Feature> features = {
      {"appendOnly", 1, 2, kHonoured, Enabled(property::kAppendOnly)},
      {"invariants", 1, 2, kHonoured, FieldMetadata(kInvariantKey)},
      {"checkConstraints", 1, 3, kHonoured, PropertyUnder(property::kConstraintPrefix)},
      {"changeDataFeed", 1, 4, kHonoured, Enabled(property::kChangeDataFeed)},
      {"generatedColumns", 1, 4, kHonoured, FieldMetadata(kGenerationKey)},
      {"columnMapping", 2, 5, kHonoured, Chosen(property::kColumnMapping, {"name", "id"})},
      {"identityColumns", 1, 6, kHonoured, FieldMetadata(kIdentityStartKey)},
      {"allowColumnDefaults", 1, 7, kHonoured, FieldMetadata(kDefaultKey)},
      {"checkpointProtection", 1, 7, kHonoured},
      {"clustering", 1, 7, kHonoured},
      {"collations", 1, 7, kUnlessActive, FieldMetadata("__COLLATIONS")},
      {"domainMetadata", 1, 7, kHonoured},
      {"icebergCompatV1", 1, 7, kHonoured, Enabled(property::kIcebergV1)},
      {"icebergCompatV2", 1, 7, kHonoured, Enabled(property::kIcebergV2)},
      {"materializePartitionColumns", 1, 7, kHonoured},
      {"inCommitTimestamp", 1, 7, kHonoured, Enabled(property::kInCommitTimestamps)},
      {"rowTracking", 1, 7, kHonoured, Enabled(property::kRowTracking)},
      {kCatalogManaged, 3, 7, kHonoured},
      {"deletionVectors", 3, 7, kHonoured, Enabled(property::kDeletionVectors)},
      {"timestampNtz", 3, 7, kHonoured, has_ntz},
      {"typeWidening", 3, 7, kHonoured, Enabled(property::kTypeWidening)},
      {"typeWidening-preview", 3, 7, kHonoured},
      {"v2Checkpoint", 3, 7, kHonoured, Chosen(property::kCheckpointPolicy, {"v2"})},
      {"vacuumProtocolCheck", 3, 7, kHonoured},
      {"variantType", 3, 7, kHonoured, has_variant},
      {"variantType-preview", 3, 7, kHonoured},
      {"variantShredding", 3, 7, kHonoured, Enabled(property::kVariantShredding)},
      {"variantShredding-preview", 3, 7, kHonoured},
  };
  return features;
}

const Feature* Find(std::string_view name) {
  const auto found = std::ranges::find(Features(), name, &Feature::name);
  return found == Features().end() ? nullptr : &*found;
}

bool Lists(const std::vector<std::string>& features, std::string_view name) {
  return std::ranges::contains(features, name);
}

/// Whether the protocol supports a feature under its own name or its preview's.
bool Covers(const Protocol& protocol, std::string_view feature) {
  return Supports(protocol, feature) || Supports(protocol, fmt::format("{}-preview", feature));
}

void List(const Feature& feature, Protocol& protocol) {
  protocol.min_reader_version = std::max(protocol.min_reader_version, feature.reader_version);
  if (!Lists(protocol.writer_features, feature.name)) {
    protocol.writer_features.emplace_back(feature.name);
  }
}

/// Removes the `delta.feature.*` properties, and yields the features that they ask for.
Result<std::vector<const Feature*>> TakeRequests(Properties& properties) {
  std::vector<const Feature*> requested;
  for (const auto& [key, value] : properties) {
    if (!key.starts_with(property::kFeaturePrefix)) continue;
    const std::string name = key.substr(property::kFeaturePrefix.size());
    const auto found = std::ranges::find_if(
        Features(), [&](const Feature& it) { return absl::EqualsIgnoreCase(it.name, name); });
    requested.push_back(found != Features().end() ? &*found : nullptr);
    if (requested.back() == nullptr) {
      std::vector<std::string> known;
      for (const Feature& feature : Features()) known.emplace_back(feature.name);
      return Error(ErrorCode::kUnsupportedFeature, "Ebro cannot write the table feature {}{}", name,
                   Suggest(name, known));
    }
    if (value != "supported" && value != "enabled") {
      return Error(ErrorCode::kInvalidArgument, "{} can only be 'supported', not '{}'", key, value);
    }
  }
  std::erase_if(properties, [](const auto& entry) {
    return entry.first.starts_with(property::kFeaturePrefix);
  });
  return requested;
}

int TakeVersion(Properties& properties, std::string_view key) {
  const int64_t version = IntegerProperty(properties, key).value_or(1);
  properties.erase(std::string(key));
  return static_cast<int>(version);
}

}  // namespace

bool Supports(const Protocol& protocol, std::string_view feature) {
  if (Lists(protocol.writer_features, feature) || Lists(protocol.reader_features, feature)) {
    return true;
  }
  if (feature == "columnMapping") return protocol.min_reader_version == 2;
  const Feature* known = Find(feature);
  return known != nullptr && protocol.min_writer_version < kListingWriter &&
         known->writer_version <= protocol.min_writer_version;
}

bool IsActive(const TableDefinition& table, std::string_view feature) {
  const Feature* known = Find(feature);
  return known != nullptr && Covers(table.protocol, feature) &&
         (!known->active || known->active(*table.schema, table.properties()));
}

std::vector<std::string> FeaturesOf(const Protocol& protocol) {
  std::set<std::string> names(protocol.writer_features.begin(), protocol.writer_features.end());
  names.insert(protocol.reader_features.begin(), protocol.reader_features.end());
  for (const Feature& feature : Features()) {
    if (Supports(protocol, feature.name)) names.emplace(feature.name);
  }
  return {names.begin(), names.end()};
}

bool IsReaderFeature(std::string_view feature) {
  const Feature* known = Find(feature);
  return known != nullptr && known->reader_version > 1;
}

Protocol ProtocolOf(std::vector<std::string> features) {
  std::ranges::sort(features);
  Protocol lowest{1, 1};
  for (const std::string& name : features) {
    const Feature* known = Find(name);
    lowest.min_reader_version =
        std::max(lowest.min_reader_version, known != nullptr ? known->reader_version : 1);
    lowest.min_writer_version = std::max(lowest.min_writer_version,
                                         known != nullptr ? known->writer_version : kListingWriter);
  }
  if (lowest.min_writer_version < kListingWriter && FeaturesOf(lowest) == features) return lowest;
  lowest.min_writer_version = kListingWriter;
  if (lowest.min_reader_version == kListingReader)
    std::ranges::copy_if(features, std::back_inserter(lowest.reader_features), IsReaderFeature);
  lowest.writer_features = std::move(features);
  return lowest;
}

Status CheckReadable(const Protocol& protocol) {
  std::vector<std::string> needs;
  if (protocol.min_reader_version > kListingReader) {
    needs.push_back(fmt::format("reader version {}", protocol.min_reader_version));
  }
  for (const std::string& name : protocol.reader_features) {
    if (Find(name) == nullptr) needs.push_back("the reader feature " + name);
  }
  if (needs.empty()) return Status::OK();
  return Error(ErrorCode::kUnsupportedFeature, "the table needs {}, which Ebro does not support",
               fmt::join(needs, " and "));
}

Status CheckReadableByPath(const Protocol& protocol) {
  for (const std::string& name : protocol.reader_features) {
    if (!name.starts_with(kCatalogManaged) && !name.starts_with("catalogOwned")) continue;
    return Error(ErrorCode::kUnsupportedFeature,
                 "the table is catalog-managed (reader feature {}), so its path alone may not "
                 "show its latest commits; read it through its catalog",
                 name);
  }
  return Status::OK();
}

Status CheckWritable(const TableDefinition& table) {
  if (table.protocol.min_writer_version > kListingWriter) {
    return Error(ErrorCode::kUnsupportedFeature,
                 "the table needs writer version {}, which Ebro does not support",
                 table.protocol.min_writer_version);
  }
  std::vector<std::string_view> refused;
  for (const std::string& name : table.protocol.writer_features) {
    if (Find(name) == nullptr) refused.emplace_back(name);
  }
  for (const Feature& feature : Features()) {
    if (feature.writing == Writing::kUnlessActive && IsActive(table, feature.name))
      refused.push_back(feature.name);
  }
  if (refused.empty()) return Status::OK();
  return Error(ErrorCode::kUnsupportedFeature,
               "the table needs the writer feature{} {}, which Ebro can read but not write",
               refused.size() > 1 ? "s" : "", fmt::join(refused, ", "));
}

Result<Protocol> RequiredProtocol(const Protocol& current, const arrow::Schema& schema,
                                  Properties& properties) {
  ARROW_ASSIGN_OR_RAISE(std::vector<const Feature*> needed, TakeRequests(properties));
  for (const Feature& feature : Features()) {
    if (feature.active && feature.active(schema, properties)) needed.push_back(&feature);
  }
  if (std::ranges::count(needed, Find("rowTracking")) +
          std::ranges::count(needed, Find("clustering")) >
      0)
    needed.push_back(Find("domainMetadata"));
  std::erase_if(needed, [&](const Feature* feature) { return Covers(current, feature->name); });

  Protocol raised = current;
  int& reader = raised.min_reader_version;
  int& writer = raised.min_writer_version;
  reader = std::max(reader, TakeVersion(properties, property::kMinReaderVersion));
  writer = std::max(writer, TakeVersion(properties, property::kMinWriterVersion));
  for (const Feature* feature : needed) {
    reader = std::max(reader, feature->reader_version);
    writer = std::max(writer, feature->writer_version);
  }
  if (reader == kListingReader) writer = kListingWriter;
  if (writer < kListingWriter || (raised == current && needed.empty())) return raised;

  // What the old versions implied may have been used, so it must now be listed.
  for (const Feature& feature : Features()) {
    if (Supports(current, feature.name)) List(feature, raised);
  }
  for (const Feature* feature : needed) List(*feature, raised);
  for (const std::string& name : raised.writer_features) {
    const Feature* feature = Find(name);
    if (reader == kListingReader && feature != nullptr && feature->reader_version > 1 &&
        !Lists(raised.reader_features, name)) {
      raised.reader_features.push_back(name);
    }
  }
  return raised;
}

}  // namespace ebro
