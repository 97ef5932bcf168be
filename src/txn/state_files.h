#pragma once

#include "txn/change_set.h"

// What Ebro keeps for itself in a table, without raising its protocol. Each piece of state has a
// name, and its content is an immutable file whose number is the version of a `txn` action.
namespace ebro {

inline constexpr std::string_view kStateDirectory = "_ebro";

/// The start of the application ids of such actions.
inline constexpr std::string_view kStatePrefix = "ebro.state.";

inline constexpr int64_t kNoStateFile = -1;

std::string StateAppId(std::string_view name);

/// From the table's root.
std::string StatePath(int64_t number);

/// The number of each file, by the name of its state. One that was emptied has `kNoStateFile`.
std::map<std::string, int64_t> StateFilesOf(const TableActions& actions);

int64_t StateFileOf(const TableActions& actions, std::string_view name);

void SetStateFile(const Context& context, std::string_view name, int64_t number,
                  ChangeSet& changes);

/// Stages a file, and has the changes make it the state's.
Result<std::unique_ptr<ObjectWriter>> CreateStateFile(const Context& context, const Location& table,
                                                      std::string_view name, ChangeSet& changes);

/// Fails for a table whose checkpoints would drop the state in time.
Status CheckKeepsState(const Properties& properties);

/// Tells a missing file of state from a missing file of data.
Status ExplainMissingState(const Status& status);

}  // namespace ebro
