#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

namespace ebro {

void MapAhead(uint8_t* data, size_t size) {
  constexpr size_t kLeastBytes = 32 << 10;
  if (size < kLeastBytes) return;
  const auto page = static_cast<size_t>(getpagesize());
  const size_t lead = reinterpret_cast<uintptr_t>(data) % page;
  std::vector<uint8_t> resident((lead + size) / page);
  const size_t length = resident.size() * page;
  if (mincore(data - lead, length, resident.data()) != 0) return;
  // A page that is already there wastes a quarter of what a missing one saves.
  if (std::ranges::count(resident, 0) <= std::ssize(resident) / 4) return;
  // If this is refused, as before Linux 5.14, the pages come by faults.
  madvise(data - lead, length, MADV_POPULATE_WRITE);
}

}  // namespace ebro
