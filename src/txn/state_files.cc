#include "txn/state_files.h"

#include "protocol/properties.h"

namespace ebro {

std::string StateAppId(std::string_view name) { return fmt::format("{}{}", kStatePrefix, name); }

std::string StatePath(int64_t number) { return fmt::format("{}/{:019}", kStateDirectory, number); }

std::map<std::string, int64_t> StateFilesOf(const TableActions& actions) {
  std::map<std::string, int64_t> numbers;
  for (auto it = actions.transactions.lower_bound(StateAppId(""));
       it != actions.transactions.end() && it->first.starts_with(kStatePrefix); ++it)
    numbers[it->first.substr(kStatePrefix.size())] = std::max(it->second.version, kNoStateFile);
  return numbers;
}

int64_t StateFileOf(const TableActions& actions, std::string_view name) {
  const auto found = actions.transactions.find(StateAppId(name));
  return found != actions.transactions.end() ? std::max(found->second.version, kNoStateFile)
                                             : kNoStateFile;
}

void SetStateFile(const Context& context, std::string_view name, int64_t number,
                  ChangeSet& changes) {
  changes.actions.transactions[StateAppId(name)] = {StateAppId(name), number,
                                                    context.clock().NowMs()};
}

Result<std::unique_ptr<ObjectWriter>> CreateStateFile(const Context& context, const Location& table,
                                                      std::string_view name, ChangeSet& changes) {
  // Random, so that writers which race never share a file.
  const auto number = static_cast<int64_t>(context.options().random() >> 1);
  SetStateFile(context, name, number, changes);
  const auto& staged = changes.staged.emplace_back(std::make_shared<StagedFiles>(table, nullptr));
  return staged->Create(StatePath(number));
}

Status CheckKeepsState(const Properties& properties) {
  if (!TextProperty(properties, property::kTransactionRetention)) return Status::OK();
  return Error(ErrorCode::kUnsupportedFeature,
               "the table sets {}, so it would in time forget a job's place and its deleted keys; "
               "unset that",
               property::kTransactionRetention);
}

Status ExplainMissingState(const Status& status) {
  if (!Is(status, ErrorCode::kFileNotFound)) return status;
  return Error(ErrorCode::kFileNotFound,
               "a file in {0} is gone, and a copy of the table needs {0} too ({1})",
               kStateDirectory, status.message());
}

}  // namespace ebro
