#pragma once

#include <span>
#include <string>

#include "storage/location.h"

// The files in the log's directory. They never change, so a remote store is asked only once.

namespace ebro {

inline constexpr std::string_view kLogDirectory = "_delta_log";

/// The name of a file in the log, such as `LogName(7, ".json")`.
std::string LogName(int64_t version, std::string_view suffix);
std::string LogPath(const Location& table, std::string_view name);

Result<std::string> ReadLogFile(const Location& table, const std::string& name);

/// For a file that any writer of it gives the same meaning, so that one which exists is as good.
Status PutLogFile(const Location& table, std::string_view name, std::string_view bytes,
                  Durability durability);

/// Has a remote store's files at hand for `ReadLogFile`, in one round trip. It leaves out those
/// that are large, missing or unreadable.
void PrefetchLogFiles(const Context& context, const Location& table,
                      std::span<const ObjectInfo> files);

}  // namespace ebro
