#pragma once

#include "protocol/actions.h"
#include "protocol/table_definition.h"

// The texts that pass between a driver and its workers: a header, and then actions as in the log.
namespace ebro {

struct Message {
  /// `kind` is "job", "task" or "result".
  static Result<Message> Parse(std::string_view text, std::string_view kind);

  /// The same for a task or a result, which must be of this job.
  Result<Message> ParseOwn(std::string_view text, std::string_view kind) const;

  /// Of a job.
  std::string id() const { return header["id"].text(); }
  std::string work() const { return header["work"].text(); }
  int64_t version() const { return header["version"].integer().value_or(-1); }

  Json header;
  TableActions actions;
  std::vector<DataFile> adds;
  std::vector<DataFile> removes;
  std::vector<DataFile> change_files;
  /// What follows the header, in the text that was parsed.
  std::string_view lines;
};

/// Starts a text. The caller adds the header's other fields, and then calls `EndHeader`.
JsonWriter BeginHeader(std::string_view kind, std::string_view job_id);
JsonWriter& EndHeader(JsonWriter& json);

/// The actions that make up a definition.
TableActions ActionsOf(const TableDefinition& table);

}  // namespace ebro
