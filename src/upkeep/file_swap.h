#pragma once

#include "ops/statement.h"

namespace ebro {

/// The logical files that one version has and another lacks.
struct FileSwap {
  static Result<FileSwap> Between(const Context& context, const Snapshot& from, const Snapshot& to);

  std::vector<DataFile> leaving;
  std::vector<DataFile> coming;
};

/// For each file, the URI of what the store lacks of it: its data or its deletion vector.
Result<std::vector<std::optional<std::string>>> FindMissing(const Context& context,
                                                            const Location& table,
                                                            const std::vector<DataFile>& files);

/// Fails, naming some, unless the store has them all.
Status CheckPresent(const Context& context, const Location& table,
                    const std::vector<DataFile>& files);

}  // namespace ebro
