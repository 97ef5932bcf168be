#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/arrays.h"
#include "ebro/definition.h"
#include "protocol/field_index.h"

namespace ebro {

enum class ColumnMapping : uint8_t { kNone, kName, kId };

inline constexpr const char* kClusteringDomain = "delta.clustering";

/// The columns that a table is clustered by, each as the physical names that lead to it.
using Clustering = std::vector<std::vector<std::string>>;

/// From and to the configuration of `kClusteringDomain`.
Clustering ParseClustering(std::string_view configuration);
std::string SerializeClustering(const Clustering& clustering);

/// A table's protocol and metadata, with what follows from them. Immutable.
struct TableDefinition {
  /// Fails for a table that Ebro cannot read.
  static Result<std::shared_ptr<const TableDefinition>> Make(Protocol protocol, Metadata metadata,
                                                             Clustering clustering = {});

  /// For reading or writing columns that files hold beside the table's own, under these very names.
  std::shared_ptr<TableDefinition> WithColumns(const arrow::FieldVector& more) const;

  const Properties& properties() const { return metadata.properties; }
  bool IsPartitionColumn(int column) const;

  /// The field's name in data files, statistics and partition values.
  std::string PhysicalName(const arrow::Field& field) const;
  FieldIndex ByPhysicalName(const arrow::FieldVector& fields) const;
  std::set<std::string> PhysicalPartitioning() const;

  std::vector<std::string> PhysicalNames(const ColumnPath& path) const;

  /// Unset if no column or struct field has these physical names.
  std::optional<ColumnPath> FindPhysical(const std::vector<std::string>& names) const;

  /// A dotted name, with backticks round the parts that need them.
  std::string NameOf(const ColumnPath& path) const;

  /// Those of `clustering` that the schema has.
  std::vector<ColumnPath> ClusteringColumns() const;
  std::vector<std::string> ClusteringNames() const;

  /// Every column as data files name it, with its field id.
  SchemaPtr PhysicalSchema() const;

  /// The physical columns that statistics can be about: no partition columns, and no void.
  SchemaPtr DataSchema() const;

  /// What data files hold: those columns, then the partition columns if the table wants them there.
  SchemaPtr FileSchema() const;

  Protocol protocol;
  Metadata metadata;
  SchemaPtr schema;
  /// `schema` as rows carry it, without metadata.
  SchemaPtr row_schema;
  /// Positions in `schema`, in the order of partitioning.
  std::vector<int> partition_columns;
  Clustering clustering;
  ColumnMapping mapping = ColumnMapping::kNone;
  /// Set if `schema` ends in the hidden columns of row tracking: the id, then the commit version.
  std::optional<int> row_id_column;
};

using DefinitionPtr = std::shared_ptr<const TableDefinition>;

}  // namespace ebro
