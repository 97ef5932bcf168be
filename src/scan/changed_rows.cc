#include "scan/changed_rows.h"

#include "protocol/deletion_vector.h"

namespace ebro {
namespace {

/// The rows that `files` show and `others` do not.
Result<ScanPlan> Difference(const Location& location, const DefinitionPtr& table,
                            std::vector<DataFile> files, const std::vector<DataFile>& others) {
  const auto vectors = std::make_shared<std::map<std::string, std::optional<DeletionVector>>>();
  for (const DataFile& file : others) (*vectors)[location.NameOf(file.path)] = file.deletion_vector;
  std::erase_if(files, [&](const DataFile& file) {
    const auto other = vectors->find(location.NameOf(file.path));
    return other != vectors->end() && !other->second;
  });

  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, ScanPlan::Of(location, table, files));
  plan.also_hidden = [location, vectors](const DataFile& file, int64_t rows) -> Result<RowSet> {
    const auto other = vectors->find(location.NameOf(file.path));
    if (other == vectors->end()) return RowSet();
    ARROW_ASSIGN_OR_RAISE(const RowSet masked, LoadMaskedRows(location, other->second, rows));
    return masked.Complement(rows);
  };
  return plan;
}

}  // namespace

Result<ChangedRows> ChangedRows::Of(const Location& location, const DefinitionPtr& table,
                                    const std::vector<DataFile>& adds,
                                    const std::vector<DataFile>& removes) {
  ARROW_ASSIGN_OR_RAISE(ScanPlan deleted, Difference(location, table, removes, adds));
  ARROW_ASSIGN_OR_RAISE(ScanPlan inserted, Difference(location, table, adds, removes));
  return ChangedRows{std::move(deleted), std::move(inserted)};
}

}  // namespace ebro
