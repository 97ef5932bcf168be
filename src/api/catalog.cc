#include "ebro/catalog.h"

#include <absl/strings/match.h>

#include "base/error.h"
#include "catalog/unity.h"
#include "catalog/warehouse.h"

namespace ebro {
namespace {

/// Sees that no call throws.
class GuardedCatalog final : public Catalog {
 public:
  explicit GuardedCatalog(std::shared_ptr<Catalog> inner) : inner_(std::move(inner)) {}

  Result<TablePlace> Locate(std::string_view name, bool may_create) override {
    return Guard([&] { return inner_->Locate(name, may_create); });
  }
  Result<std::vector<std::string>> ListNamespaces() override {
    return Guard([&] { return inner_->ListNamespaces(); });
  }
  Result<std::vector<std::string>> ListTables(std::string_view space) override {
    return Guard([&] { return inner_->ListTables(space); });
  }
  Status CreateNamespace(std::string_view space) override {
    return Guard([&] { return inner_->CreateNamespace(space); });
  }
  Status DropNamespace(std::string_view space) override {
    return Guard([&] { return inner_->DropNamespace(space); });
  }
  Status DropTable(std::string_view name) override {
    return Guard([&] { return inner_->DropTable(name); });
  }

 private:
  template <typename Work>
  static std::invoke_result_t<Work> Guard(Work work) {
    return CatchAs(ErrorCode::kInternal, work);
  }

  const std::shared_ptr<Catalog> inner_;
};

Result<std::shared_ptr<Catalog>> OpenAny(const std::string& location,
                                         const CatalogOptions& options) {
  if (options.connection.catalog)
    return Error(ErrorCode::kInvalidArgument, "a catalog cannot be within another");
  if (absl::StartsWithIgnoreCase(location, "http://") ||
      absl::StartsWithIgnoreCase(location, "https://"))
    return OpenUnityCatalog(location, options);
  if (!options.token.empty() || !options.name.empty())
    return Error(ErrorCode::kInvalidArgument,
                 "a token and a name are for Unity Catalog, not for a warehouse");
  return OpenWarehouse(location, options.connection);
}

}  // namespace

Result<std::shared_ptr<Catalog>> Catalog::Open(const std::string& location,
                                               const CatalogOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto catalog, CatchAs(ErrorCode::kInvalidArgument,
                                              [&] { return OpenAny(location, options); }));
  return std::make_shared<GuardedCatalog>(std::move(catalog));
}

}  // namespace ebro
