#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/context.h"
#include "log/listing.h"
#include "protocol/actions.h"
#include "protocol/file_batch.h"

// Reading the log's JSON files: commits, compactions and V2 checkpoints.
namespace ebro {

inline constexpr size_t kLongestLogLine = 256 << 20;

/// The last entry of Ebro's `commitInfo`: how many lines follow it. Nothing else would show that a
/// commit has been cut at the end of one.
inline constexpr std::string_view kActionCount = "ebroActions";

enum class Order : uint8_t { kForward, kBackward };

/// Calls `visit(kind, line)` for each action. A line has `JsonColumns::kPadding` bytes after it.
Status VisitActions(const Location& table, const std::string& name,
                    const std::function<Status(std::string_view, std::string_view)>& visit,
                    Order order = Order::kForward);

/// Parses a line that `VisitActions` gave, and yields the action's object.
Result<Json> ParseAction(std::string_view kind, std::string_view line);

bool IsTableAction(std::string_view kind);

/// The actions of these entries that are not about files, reconciled.
Result<TableActions> ReadTableActions(const Context& context, const Location& table,
                                      std::span<const LogEntry> entries);

/// A commit's `commitInfo`; null if it has none.
Result<Json> ReadCommitInfo(const Location& table, const std::string& name);

/// File actions in the order of the log.
struct FileActions {
  FileBatch rows;
  std::vector<bool> is_add;
};

/// In the order of `entries`, in parts of any size.
Result<std::vector<FileActions>> ReadFileActions(const Context& context, const Location& table,
                                                 std::span<const LogEntry> entries, Detail detail);

/// Files that are not in any log yet, as a batch.
Result<FileBatch> ToFileBatch(const std::vector<DataFile>& files);

}  // namespace ebro
