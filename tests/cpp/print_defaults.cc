// Prints the default engine's thread count and memory limit.

#include <print>

#include "ebro/engine.h"

int main() try {
  const ebro::Engine engine;
  std::println("{} {}", engine.options().threads, engine.options().memory_limit);
} catch (...) {
  return 1;
}
