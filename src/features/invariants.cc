#include <absl/strings/numbers.h>
#include <arrow/type.h>

#include "features/hooks.h"
#include "features/stored_sql.h"
#include "protocol/schema.h"

namespace ebro {
namespace {

/// The SQL that a field's metadata asks to hold; empty if none.
Result<std::vector<std::string>> RulesOf(const arrow::Field& field, const std::string& path) {
  std::vector<std::string> rules;
  if (const Json invariant = MetadataOf(field, kInvariantKey); !invariant.is_null()) {
    const auto sql =
        Json::Parse(invariant.text()).ValueOr(Json())["expression"]["expression"].string();
    if (!sql) {
      return Error(
          ErrorCode::kInvalidArgument,
          R"(the invariant of {} is not of the form {{"expression":{{"expression":"SQL"}}}})",
          path);
    }
    rules.push_back(*sql);
  }
  if (const auto declared = MetadataOf(field, "__CHAR_VARCHAR_TYPE_STRING").string()) {
    const size_t open = declared->find('(');
    int most = 0;
    if (field.type()->id() != arrow::Type::STRING ||
        !absl::SimpleAtoi(declared->substr(open + 1, declared->size() - open - 2), &most)) {
      return Error(ErrorCode::kUnsupportedFeature,
                   "Ebro cannot enforce the lengths in {}, which is {}", path, *declared);
    }
    rules.push_back(fmt::format("{0} IS NULL OR length({0}) <= {1}", path, most));
  }
  return rules;
}

Status AddFor(const Context& context, const arrow::FieldVector& fields, const std::string& prefix,
              Pipeline& pipeline) {
  for (const FieldPtr& field : fields) {
    if (!field->metadata() && field->type()->num_fields() == 0) continue;
    const std::string path = prefix + QuoteName(field->name());
    ARROW_ASSIGN_OR_RAISE(const auto rules, RulesOf(*field, path));
    for (const std::string& sql : rules) {
      ARROW_ASSIGN_OR_RAISE(
          Bound condition, BindStored(context, *pipeline.table(), sql, "the invariant of " + path));
      pipeline.Check(
          Require(pipeline.table(), std::move(condition), fmt::format("the invariant ({})", sql)));
    }
    ARROW_RETURN_NOT_OK(AddFor(context, ChildrenOf(*field->type()), path + ".", pipeline));
  }
  return Status::OK();
}

}  // namespace

/// Enforces the `delta.invariants` of fields, and the lengths of Spark's CHAR and VARCHAR.
Status AddInvariants(const Context& context, Pipeline& pipeline) {
  return AddFor(context, pipeline.table()->schema->fields(), "", pipeline);
}

}  // namespace ebro
