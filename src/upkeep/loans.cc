#include "upkeep/loans.h"

#include <absl/strings/str_split.h>

#include "log/log_files.h"
#include "protocol/deletion_vector.h"

namespace ebro {
namespace {

constexpr std::string_view kDirectory = "_ebro_clones";
constexpr std::string_view kPending = "-pending";

}  // namespace

Result<std::string> RecordLoan(const Context& context, const Location& source,
                               const Location& clone, std::span<const DataFile> files, Loan loan) {
  std::set<std::string> paths;
  for (const DataFile& file : files) {
    const auto& vector = file.deletion_vector;
    for (const auto& uri : {std::optional(file.path),
                            vector ? UriOfVector(*vector).ValueOr(std::nullopt) : std::nullopt}) {
      if (auto path = uri ? source.RelativePathOf(*uri) : std::nullopt)
        paths.insert(std::move(*path));
    }
  }
  JsonWriter json;
  json.Value(clone.root()).EndLine();
  for (const std::string& path : paths) json.Value(path).EndLine();
  std::string record = source.PathOf(fmt::format("{}/{}{}", kDirectory, context.NewUuid(),
                                                 loan == Loan::kPending ? kPending : ""));
  ARROW_RETURN_NOT_OK(
      source.store().PutIfAbsent(record, json.Finish(), Durability::kSyncedWithParents));
  return record;
}

Result<Loans> Loans::Read(ObjectStore& store, const std::string& root, int64_t cutoff_ms) {
  Loans loans;
  ARROW_ASSIGN_OR_RAISE(const auto records,
                        store.List(fmt::format("{}/{}", root, kDirectory), "0"));
  for (const ObjectInfo& record : records) {
    const std::string path = fmt::format("{}/{}/{}", root, kDirectory, record.name);
    ARROW_ASSIGN_OR_RAISE(const std::string text, store.Get(path));
    std::vector<std::string> lines;
    for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      ARROW_ASSIGN_OR_RAISE(const Json name, Annotate(Json::Parse(line), path));
      lines.push_back(name.text());
    }
    if (lines.empty()) return Error(ErrorCode::kCorruptTable, "{} is empty", path);
    // A clone that we may not look at may well be there.
    const auto log = store.List(fmt::format("{}/{}", lines[0], kLogDirectory), "");
    const bool exists = log.ok() ? !log->empty() : !Is(log.status(), ErrorCode::kBucketNotFound);
    if (exists) loans.clones.push_back(lines[0]);
    if (exists || (record.name.ends_with(kPending) && record.modified_ms > cutoff_ms)) {
      loans.files.insert(lines.begin() + 1, lines.end());
    } else {
      loans.ended.push_back(path);
    }
  }
  return loans;
}

}  // namespace ebro
