#include "commands.h"
#include "ebro/catalog.h"
#include "listing.h"

namespace ebro::cli {
namespace {

Status PrintNames(const Result<std::vector<std::string>>& names, const Arguments& arguments) {
  ARROW_RETURN_NOT_OK(names);
  Listing listing({arrow::field("name", arrow::utf8())});
  for (const std::string& name : *names) listing.Add(name);
  return listing.Print(arguments);
}

}  // namespace

Status RunNamespaces(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Connection connection, Connect(arguments));
  return PrintNames(connection.catalog->ListNamespaces(), arguments);
}

Status RunTables(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Connection connection, Connect(arguments));
  return PrintNames(
      connection.catalog->ListTables(arguments.table.empty() ? "default" : arguments.table),
      arguments);
}

Status RunCreateNamespace(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Connection connection, Connect(arguments));
  return connection.catalog->CreateNamespace(arguments.table);
}

Status RunDropNamespace(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Connection connection, Connect(arguments));
  return connection.catalog->DropNamespace(arguments.table);
}

Status RunDropTable(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Connection connection, Connect(arguments));
  return connection.catalog->DropTable(arguments.table);
}

}  // namespace ebro::cli
