#pragma once

#include <map>
#include <string>
#include <string_view>

#include <arrow/type_fwd.h>

#include "ebro/table.h"

// Each target gives any bytes to one parser. It throws if a property does not hold.
namespace ebro::fuzz {

using Target = void (*)(std::string_view);

/// By name.
const std::map<std::string, Target>& Targets();

// Files of a table.
void FuzzLog(std::string_view input);
void FuzzCheckpoint(std::string_view input);
void FuzzStatistics(std::string_view input);
void FuzzParquet(std::string_view input);
void FuzzText(std::string_view input);

// Texts and encodings within them.
void FuzzSchema(std::string_view input);
void FuzzExpression(std::string_view input);
void FuzzPartitionValue(std::string_view input);
void FuzzPath(std::string_view input);
void FuzzDeletionVector(std::string_view input);
void FuzzVariant(std::string_view input);
void FuzzPlan(std::string_view input);
void FuzzSnappy(std::string_view input);

void Require(bool holds, std::string_view property);

/// Whether a call succeeded. It may fail in any way but by an internal error.
bool Succeeds(const Status& status);

template <typename T>
bool Succeeds(const Result<T>& result) {
  return Succeeds(result.status());
}

/// A column for each flat type, named by it as `c_int` is, and then a struct, a list and a map.
const std::shared_ptr<arrow::Schema>& EveryType();

/// An empty store of its own, with a table at `kTable` once that has files.
struct Lake {
  static constexpr const char* kTable = "memory://t";

  Lake();

  void Put(std::string_view name, std::string_view bytes) const;
  Result<DeltaTable> Open() const { return DeltaTable::Open(kTable, {.connection = connection}); }

  std::shared_ptr<ObjectStore> store = MakeMemoryStore();
  Connection connection;
};

}  // namespace ebro::fuzz
