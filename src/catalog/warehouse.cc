#include "catalog/warehouse.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include <absl/strings/strip.h>

#include "catalog/names.h"
#include "log/log_files.h"
#include "upkeep/loans.h"

namespace ebro {
namespace {

/// Keeps a namespace in being while it has no table.
constexpr std::string_view kMarker = "_namespace";
constexpr std::string_view kSuffix = ".db/";

std::string DirectoryOf(const std::string& space) {
  return space == kDefaultNamespace ? "" : space + std::string(kSuffix);
}

class Warehouse final : public Catalog {
 public:
  Warehouse(Location root, Connection connection)
      : root_(std::move(root)), connection_(std::move(connection)) {}

  Result<TablePlace> Locate(std::string_view name, bool /*may_create*/) override {
    ARROW_ASSIGN_OR_RAISE(const std::string directory, TableDirectory(name));
    const bool is_uri = !root_.name().starts_with('/');
    return TablePlace{
        is_uri ? root_.AbsoluteUriOf(root_.PathOf(directory)) : root_.PathOf(directory),
        connection_};
  }

  Result<std::vector<std::string>> ListNamespaces() override {
    std::set<std::string> names = {kDefaultNamespace};
    const auto note = [&](std::string_view path) {
      if (absl::ConsumeSuffix(&path, kSuffix) && IsValidName(path)) names.emplace(path);
      return false;
    };
    ARROW_RETURN_NOT_OK(root_.store().ListTree(root_.root(), note));
    return std::vector(names.begin(), names.end());
  }

  Result<std::vector<std::string>> ListTables(std::string_view space) override {
    ARROW_ASSIGN_OR_RAISE(const std::string directory, NamespaceDirectory(space));
    std::set<std::string> names;
    const auto note = [&](std::string_view path) {
      if (absl::ConsumeSuffix(&path, fmt::format("/{}/", kLogDirectory))) names.emplace(path);
      return absl::ConsumeSuffix(&path, "/") && IsValidName(path);
    };
    ARROW_RETURN_NOT_OK(root_.store().ListTree(PathOf(directory), note));
    return std::vector(names.begin(), names.end());
  }

  Status CreateNamespace(std::string_view space) override {
    ARROW_ASSIGN_OR_RAISE(const std::string directory, NamespaceDirectory(space));
    if (directory.empty()) return Status::OK();
    const Status status = root_.store().PutIfAbsent(root_.PathOf(directory).append(kMarker), "\n",
                                                    Durability::kSyncedWithParents);
    return Is(status, ErrorCode::kFileExists) ? Status::OK() : status;
  }

  Status DropNamespace(std::string_view space) override {
    ARROW_ASSIGN_OR_RAISE(const std::string directory, NamespaceDirectory(space));
    ARROW_ASSIGN_OR_RAISE(const auto tables, ListTables(space));
    if (directory.empty() || !tables.empty()) {
      return Error(ErrorCode::kInvalidArgument, "the namespace '{}' cannot be dropped, as it {}",
                   space, directory.empty() ? "is the default" : "has the table " + tables[0]);
    }
    ARROW_RETURN_NOT_OK(root_.store().Delete(root_.PathOf(directory).append(kMarker)));
    return root_.store().RemoveDirectory(PathOf(directory)).status();
  }

  /// The log goes last, so that a drop which is cut short can be run again.
  Status DropTable(std::string_view name) override {
    ARROW_ASSIGN_OR_RAISE(const std::string directory, TableDirectory(name));
    const std::string table = root_.PathOf(directory);
    std::set<std::string, std::greater<>> directories = {""};
    const auto note = [&](std::string_view path) {
      if (absl::ConsumeSuffix(&path, "/")) directories.insert("/" + std::string(path));
      return true;
    };
    ARROW_ASSIGN_OR_RAISE(std::vector<ObjectInfo> files, root_.store().ListTree(table, note));
    if (!directories.contains(fmt::format("/{}", kLogDirectory)))
      return Error(ErrorCode::kTableNotFound, "{}: there is no table '{}'", root_.name(), name);
    for (const std::string& inner : directories) {
      if (inner.rfind('/') == 0 || !inner.ends_with(fmt::format("/{}", kLogDirectory))) continue;
      return BadArgument("the table '{}' has another within it, at {}{}; move that away first",
                         name, table, inner.substr(0, inner.rfind('/')));
    }
    ARROW_ASSIGN_OR_RAISE(const Loans loans, Loans::Read(root_.store(), table));
    if (!loans.clones.empty())
      return BadArgument("the table '{}' has a shallow clone at {}; drop that first", name,
                         loans.clones[0]);
    const auto log = std::ranges::partition(
        files, [](const ObjectInfo& it) { return !it.name.starts_with(kLogDirectory); });
    for (const std::span<const ObjectInfo> some :
         {std::span(files.begin(), log.begin()), std::span(log)}) {
      ARROW_RETURN_NOT_OK(root_.requests().ParallelFor(some.size(), [&](size_t i) {
        return root_.store().Delete(fmt::format("{}/{}", table, some[i].name));
      }));
    }
    for (const std::string& inner : directories)
      ARROW_RETURN_NOT_OK(root_.store().RemoveDirectory(table + inner));
    return Status::OK();
  }

 private:
  std::string PathOf(std::string_view directory) const {
    return std::string(absl::StripSuffix(root_.PathOf(directory), "/"));
  }

  Status CheckIsInside(std::string_view directory) const {
    std::error_code ignored;
    if (directory.empty() || !root_.name().starts_with('/') ||
        !std::filesystem::is_symlink(PathOf(directory), ignored))
      return Status::OK();
    return Error(ErrorCode::kInvalidArgument,
                 "{} is a symbolic link, which could lead out of the warehouse", PathOf(directory));
  }

  Result<std::string> NamespaceDirectory(std::string_view space) const {
    ARROW_ASSIGN_OR_RAISE(const auto parts, SplitName(space, {}));
    ARROW_RETURN_NOT_OK(CheckIsInside(DirectoryOf(parts[0])));
    return DirectoryOf(parts[0]);
  }

  Result<std::string> TableDirectory(std::string_view name) const {
    ARROW_ASSIGN_OR_RAISE(const auto parts, SplitName(name, {kDefaultNamespace}));
    ARROW_ASSIGN_OR_RAISE(const std::string directory, NamespaceDirectory(parts[0]));
    ARROW_RETURN_NOT_OK(CheckIsInside(directory + parts[1]));
    return directory + parts[1];
  }

  const Location root_;
  const Connection connection_;
};

}  // namespace

Result<std::shared_ptr<Catalog>> OpenWarehouse(const std::string& location,
                                               const Connection& connection) {
  ARROW_ASSIGN_OR_RAISE(Location root, Location::Parse(location, connection));
  return std::make_shared<Warehouse>(std::move(root), connection);
}

}  // namespace ebro
