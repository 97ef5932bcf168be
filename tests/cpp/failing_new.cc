// Preloaded by test_faults.py, to fail one allocation of its choice.

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<size_t> least_bytes = 0;
std::atomic<int> to_pass = -1;

}  // namespace

/// Fails the allocation of at least `bytes` that follows `passed` others; none if that is negative.
extern "C" [[gnu::visibility("default")]] void FailAllocation(int bytes, int passed) {
  least_bytes = bytes;
  to_pass = passed;
}

// The library's `operator delete` calls `free`.
void* operator new(size_t bytes) {
  const bool fails = bytes >= least_bytes && to_pass >= 0 && to_pass.fetch_sub(1) == 0;
  void* memory = fails ? nullptr : std::malloc(bytes > 0 ? bytes : 1);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
