#include "catalog/unity.h"

#include <algorithm>

#include <arrow/util/uri.h>

#include "base/json_writer.h"
#include "catalog/names.h"
#include "catalog/unity_table.h"
#include "protocol/features.h"
#include "protocol/properties.h"
#include "storage/location.h"

namespace ebro {
namespace {

using Method = UnityClient::Method;

std::string SchemaPath(const std::vector<std::string>& parts) {
  return fmt::format("/delta/v1/catalogs/{}/schemas/{}", parts[0], parts[1]);
}

class UnityCatalog final : public Catalog {
 public:
  UnityCatalog(std::shared_ptr<UnityClient> client, std::string name, Connection connection)
      : client_(std::move(client)), name_(std::move(name)), connection_(std::move(connection)) {}

  Result<TablePlace> Locate(std::string_view name, bool may_create) override {
    ARROW_ASSIGN_OR_RAISE(const auto parts, SplitName(name, {name_, kDefaultNamespace}));
    const std::string tables = SchemaPath(parts) + "/tables";
    Result<Json> found = client_->Get(fmt::format("{}/{}", tables, parts[2]));
    Json staging;
    if (may_create && Is(found.status(), ErrorCode::kTableNotFound)) {
      const Result<Json> staged =
          client_->Call(Method::kPost, SchemaPath(parts) + "/staging-tables",
                        JsonWriter().BeginObject().Field("name", parts[2]).EndObject().Finish());
      if (Is(staged.status(), ErrorCode::kFileExists)) return Locate(name, /*may_create=*/false);
      ARROW_ASSIGN_OR_RAISE(staging, AsDefinite(staged));
      found = Json();
    }
    ARROW_RETURN_NOT_OK(found);
    const bool is_new = !staging.is_null();
    const Json& metadata = is_new ? staging : (*found)["metadata"];
    const std::string id = metadata[is_new ? "table-id" : "table-uuid"].text();
    TablePlace place{metadata["location"].string().value_or(""), {connection_.engine}};
    if (!IsValidName(id) || place.location.empty())
      return Error(ErrorCode::kCorruptTable, "the catalog gives '{}' no id or no location", name);
    const auto table = std::make_shared<UnityTable>(client_, tables, parts[2], id, staging);
    if (CloudOf(place.location)) {
      place.connection.storage_options = connection_.storage_options;
      place.connection.credentials = [table, location = place.location] {
        return table->Vend(location);
      };
    }
    const std::string feature = fmt::format("{}{}", property::kFeaturePrefix, kCatalogManaged);
    if (is_new || !metadata["properties"][feature].is_null()) place.committer = table;
    return place;
  }

  Result<std::vector<std::string>> ListNamespaces() override {
    return List("schemas", "catalog_name=" + name_);
  }

  Result<std::vector<std::string>> ListTables(std::string_view space) override {
    ARROW_ASSIGN_OR_RAISE(const auto parts, SplitName(space, {name_}));
    return List("tables", fmt::format("catalog_name={}&schema_name={}", parts[0], parts[1]));
  }

  Status CreateNamespace(std::string_view space) override {
    ARROW_ASSIGN_OR_RAISE(const auto parts, SplitName(space, {name_}));
    const Properties schema = {{"catalog_name", parts[0]}, {"name", parts[1]}};
    const Status status = client_->Call(Method::kPost, "/schemas", JsonText(schema)).status();
    return Is(status, ErrorCode::kFileExists) ? Status::OK() : status;
  }

  Status DropNamespace(std::string_view space) override {
    ARROW_ASSIGN_OR_RAISE(const auto parts, SplitName(space, {name_}));
    return client_->Call(Method::kDelete, fmt::format("/schemas/{}.{}", parts[0], parts[1]))
        .status();
  }

  Status DropTable(std::string_view name) override {
    ARROW_ASSIGN_OR_RAISE(const auto parts, SplitName(name, {name_, kDefaultNamespace}));
    return client_->Call(Method::kDelete, fmt::format("{}/tables/{}", SchemaPath(parts), parts[2]))
        .status();
  }

 private:
  /// Whether a place was set aside is of no concern to the caller: nothing was committed.
  static Result<Json> AsDefinite(const Result<Json>& answer) {
    if (!Is(answer.status(), ErrorCode::kOutcomeUnknown)) return answer;
    return MakeError(ErrorCode::kUnreachable, answer.status().message());
  }

  Result<std::vector<std::string>> List(std::string_view kind, const std::string& query) const {
    std::vector<std::string> names;
    for (std::string page;;) {
      ARROW_ASSIGN_OR_RAISE(const Json answer,
                            client_->Get(fmt::format(
                                "/{}?{}{}{}", kind, query,
                                page.empty() ? "" : "&page_token=", arrow::util::UriEscape(page))));
      for (const Json& item : answer[kind].children()) names.push_back(item["name"].text());
      const std::string next = answer["next_page_token"].string().value_or("");
      if (next.empty() || std::exchange(page, next) == next) break;
    }
    std::ranges::sort(names);
    return names;
  }

  const std::shared_ptr<UnityClient> client_;
  const std::string name_;
  const Connection connection_;
};

}  // namespace

Result<std::shared_ptr<Catalog>> OpenUnityCatalog(const std::string& url,
                                                  const CatalogOptions& options) {
  if (options.connection.credentials)
    return Error(ErrorCode::kInvalidArgument,
                 "Unity Catalog vends the credentials; give no provider");
  ARROW_ASSIGN_OR_RAISE(const auto name,
                        SplitName(options.name.empty() ? "unity" : options.name, {}));
  ARROW_ASSIGN_OR_RAISE(auto client, UnityClient::Make(url, options.token,
                                                       options.connection.engine.options().clock));
  return std::make_shared<UnityCatalog>(std::move(client), name[0], options.connection);
}

}  // namespace ebro
