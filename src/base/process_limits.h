#pragma once

#include <cstdint>

namespace ebro {

/// What this process may use: the minimum of the machine, its CPU affinity, and the limits of its
/// cgroup and that cgroup's ancestors, in version 1 or 2.
struct ProcessLimits {
  static ProcessLimits Read();

  int core_count;
  int64_t memory_bytes;
};

/// The memory that this process has in RAM; 0 if the system does not say.
int64_t ReadResidentBytes();

/// Advises the kernel against transparent huge pages for the mapping that contains `address`.
void DisableHugePages(const void* address);

}  // namespace ebro
