#pragma once

#include <string_view>

#include "base/error.h"
#include "ebro/definition.h"
#include "protocol/table_definition.h"

// The table of table features: which exist, what turns each on, and which Ebro honours.
namespace ebro {

inline constexpr std::string_view kCatalogManaged = "catalogManaged";

/// Whether the protocol lists a feature, or implies it by its version numbers.
bool Supports(const Protocol& protocol, std::string_view feature);

/// Whether a table supports a feature, and its schema or properties turn it on.
bool IsActive(const TableDefinition& table, std::string_view feature);

/// All that a protocol supports, in order.
std::vector<std::string> FeaturesOf(const Protocol& protocol);

bool IsReaderFeature(std::string_view feature);

/// The lowest protocol that supports exactly these.
Protocol ProtocolOf(std::vector<std::string> features);

/// Fails, naming the version or the features, if Ebro cannot read such a table.
Status CheckReadable(const Protocol& protocol);

/// Fails for a table that can only be read through its catalog.
Status CheckReadableByPath(const Protocol& protocol);

/// Fails, naming the version or the features, if Ebro cannot write to the table.
Status CheckWritable(const TableDefinition& table);

/// The lowest protocol, from `current` up, that supports what the schema and properties use. The
/// properties that only ask for a protocol are taken out, as they are never stored.
Result<Protocol> RequiredProtocol(const Protocol& current, const arrow::Schema& schema,
                                  Properties& properties);

}  // namespace ebro
