#pragma once

#include "scan/scan_plan.h"

namespace ebro {

/// The rows that some `add` and `remove` actions bring and take away. No column is chosen.
struct ChangedRows {
  /// For a file that is both removed and added, those are the rows in which its two deletion
  /// vectors differ.
  static Result<ChangedRows> Of(const Location& location, const DefinitionPtr& table,
                                const std::vector<DataFile>& adds,
                                const std::vector<DataFile>& removes);

  ScanPlan deleted;
  ScanPlan inserted;
};

}  // namespace ebro
