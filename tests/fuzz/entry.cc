// What libFuzzer calls. EBRO_FUZZ names the target.

#include <cstdlib>

#include "targets.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const char* const name = std::getenv("EBRO_FUZZ");
  static const ebro::fuzz::Target target = ebro::fuzz::Targets().at(name != nullptr ? name : "");
  target({data, size});
  return 0;
}
