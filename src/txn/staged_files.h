#pragma once

#include <unistd.h>

#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "protocol/actions.h"
#include "protocol/table_definition.h"
#include "storage/location.h"

namespace ebro {

/// Data files that no commit names yet. They are deleted with this object unless it is told to
/// keep them. Files may be created and added from many threads.
class StagedFiles {
 public:
  StagedFiles(Location location, DefinitionPtr table)
      : location_(std::move(location)), table_(std::move(table)) {}
  ~StagedFiles();
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;

  /// The definition that the files were written for.
  const DefinitionPtr& table() const { return table_; }
  const Location& location() const { return location_; }

  Result<std::unique_ptr<ObjectWriter>> Create(const std::string& relative_path);

  /// Stores a small file that is not a data file.
  Status Put(const std::string& relative_path, std::string_view bytes);

  /// Records a finished data file.
  void Add(DataFile file, int64_t rows);

  /// Puts the files in the order of their names.
  void Sort();

  /// Makes them durable. None may be created afterwards.
  Status Sync();

  const std::vector<DataFile>& files() const { return files_; }
  int64_t rows() const { return rows_; }

  /// For when a commit names them, or may do.
  void Keep() { kept_ = true; }

  /// Has the data files that `named` lacks deleted even so. A transaction may replace its own.
  void DiscardAllBut(const std::set<std::string>& named);

 private:
  Location location_;
  DefinitionPtr table_;
  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::vector<std::string> created_;
  std::set<std::string> discarded_;  // As the log would spell them.
  bool synced_ = false;
  bool kept_ = false;
  std::vector<DataFile> files_;
  int64_t rows_ = 0;
};

}  // namespace ebro
