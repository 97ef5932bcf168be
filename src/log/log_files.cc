#include "log/log_files.h"

namespace ebro {

std::string LogName(int64_t version, std::string_view suffix) {
  return fmt::format("{:020}{}", version, suffix);
}

std::string LogPath(const Location& table, std::string_view name) {
  return fmt::format("{}/{}/{}", table.root(), kLogDirectory, name);
}

Result<std::string> ReadLogFile(const Location& table, const std::string& name) {
  ObjectCache* cache = table.cache();
  if (auto kept = cache != nullptr ? cache->Find(name) : std::nullopt) return std::move(*kept);
  ARROW_ASSIGN_OR_RAISE(std::string bytes, table.store().Get(LogPath(table, name)));
  if (cache != nullptr) cache->Keep(name, bytes);
  return bytes;
}

Status PutLogFile(const Location& table, std::string_view name, std::string_view bytes,
                  Durability durability) {
  const Status status = table.store().PutIfAbsent(LogPath(table, name), bytes, durability);
  return Is(status, ErrorCode::kFileExists) ? Status::OK() : status;
}

void PrefetchLogFiles(const Context& context, const Location& table,
                      std::span<const ObjectInfo> files) {
  if (table.cache() == nullptr) return;
  std::vector<std::string> names;
  for (const ObjectInfo& file : files) {
    if (file.size <= ObjectCache::kLargestObject && !table.cache()->Has(file.name))
      names.push_back(file.name);
  }
  std::ignore = table.ForRequests(context).ForEach(names.size(), 0, [&](size_t i) {
    const Status status = ReadLogFile(table, names[i]).status();
    return Is(status, ErrorCode::kFileNotFound) ? Status::OK() : status;
  });
}

}  // namespace ebro
