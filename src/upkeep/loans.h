#pragma once

#include <set>

#include "protocol/actions.h"
#include "storage/location.h"

// The files of a table that its shallow clones read. No commit of its own says so.
namespace ebro {

/// A pending loan is recorded before the clone's commit, and holds while that may be on its way.
enum class Loan : uint8_t { kPending, kMade };

/// Yields the record's path in the source's store.
Result<std::string> RecordLoan(const Context& context, const Location& source,
                               const Location& clone, std::span<const DataFile> files, Loan loan);

struct Loans {
  /// A loan that is pending since `cutoff_ms` or before, and has no clone, has ended.
  static Result<Loans> Read(ObjectStore& store, const std::string& root, int64_t cutoff_ms = 0);

  /// The roots in the store of the clones that still exist.
  std::vector<std::string> clones;
  /// What they and the pending ones read, by paths from the table's root.
  std::set<std::string> files;
  /// The store's paths of the records of other clones.
  std::vector<std::string> ended;
};

}  // namespace ebro
