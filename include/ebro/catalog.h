#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ebro/committer.h"
#include "ebro/export.h"
#include "ebro/options.h"

namespace EBRO_EXPORT ebro {

struct CatalogOptions {
  /// How to reach the tables' store. Credentials that a catalog vends take the place of others.
  Connection connection;
  /// For Unity Catalog: its bearer token, and the catalog of names that give none.
  std::string token;
  std::string name;
};

struct TablePlace {
  std::string location;
  Connection connection;
  /// Null unless the table is catalog-managed.
  std::shared_ptr<Committer> committer;
};

/// Knows tables by name, as "table" in the namespace "default" or as "namespace.table". With a
/// catalog in its `Connection`, any call takes such a name in place of a path. Thread-safe.
///
///   ARROW_ASSIGN_OR_RAISE(auto catalog, ebro::Catalog::Open("s3://lake/warehouse"));
///   ARROW_RETURN_NOT_OK(ebro::Write("sales.orders", rows, {}, {.catalog = catalog}));
class Catalog {
 public:
  /// `location` is the directory or URI of a warehouse, or the http(s) URL of a Unity Catalog.
  static Result<std::shared_ptr<Catalog>> Open(const std::string& location,
                                               const CatalogOptions& options = {});

  virtual ~Catalog() = default;

  /// With `may_create`, a name that has no table gets the place where a write would make one.
  virtual Result<TablePlace> Locate(std::string_view name, bool may_create) = 0;

  /// Both are in order. The names of tables are without their namespace.
  virtual Result<std::vector<std::string>> ListNamespaces() = 0;
  virtual Result<std::vector<std::string>> ListTables(std::string_view space) = 0;

  /// One that exists is left as it is.
  virtual Status CreateNamespace(std::string_view space) = 0;

  /// Fails if it has tables.
  virtual Status DropNamespace(std::string_view space) = 0;

  /// A warehouse deletes the table's files. Unity Catalog decides that for itself.
  virtual Status DropTable(std::string_view name) = 0;
};

}  // namespace EBRO_EXPORT ebro
