#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/cancellation.h"
#include "datafile/file_writer.h"
#include "datafile/statistics.h"
#include "txn/staged_files.h"
#include "write/partitioner.h"

namespace ebro {

inline constexpr int64_t kMostRowGroupRows = 1 << 20;

/// What all the files of one write share.
struct FileSettings {
  static Result<FileSettings> For(const TableDefinition& table, std::string_view directory);

  /// How large a row group may be in memory.
  int64_t RowGroupBytes(const Context& context) const;

  /// The values of one of the table's columns, with the names that files use within it.
  ArrayPtr AsStored(const ArrayPtr& values, int column) const;

  std::string directory;
  SchemaPtr renamed;  // Under column mapping, the physical names for the rows' columns.
  std::shared_ptr<const FileFormat> format;
  std::vector<int> columns;  // For each field of the format, its place in the table.
  StatisticsPlan statistics;
  int64_t target_size;
  int64_t random_prefix_length;  // 0 for Hive's partition directories.
};

/// Writes the row groups of one partition, and starts a new file whenever one reaches the target
/// size. Thread-safe: row groups are encoded at once, and written in the order of their turns.
class FileRoller {
 public:
  FileRoller(const Context& context, const FileSettings& settings, StagedFiles& staged,
             PartitionKey key)
      : context_(context), settings_(settings), staged_(staged), key_(std::move(key)) {}

  /// Turns count from 0. `rows` may be empty. With `close`, the file ends after them.
  Status Write(int64_t turn, arrow::RecordBatchVector rows, bool close);
  Status Write(int64_t turn, EncodedRowGroup rows, bool close);

  /// Writes one more row group for the turn that has come. `Write` must still end that turn.
  Status WriteInTurn(EncodedRowGroup rows);

  /// Only once the last has been closed.
  const std::vector<DataFile>& files() const { return finished_; }

 private:
  struct Encoded {
    EncodedRowGroup group;
    bool close;
  };

  struct OpenFile {
    std::string path;
    std::unique_ptr<ObjectWriter> object;
    FileWriter writer;
    FileStatistics statistics;
  };

  Status Append(const Encoded& encoded);
  Status Open();
  Status Close();

  const Context& context_;
  const FileSettings& settings_;
  StagedFiles& staged_;
  const PartitionKey key_;

  InterruptibleMutex mutex_;
  std::map<int64_t, Encoded> waiting_;
  int64_t next_turn_ = 0;
  std::vector<DataFile> finished_;
  std::unique_ptr<OpenFile> file_;
};

}  // namespace ebro
