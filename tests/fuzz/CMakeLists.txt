# Every build runs the targets on what the fuzzers have found. Only Clang's has libFuzzer.
add_library(ebro_fuzz_targets OBJECT entry.cc file_targets.cc targets.cc value_targets.cc)
target_link_libraries(ebro_fuzz_targets PUBLIC ebro_core)
target_sources(ebro_internal_tests PRIVATE findings_test.cc)
target_link_libraries(ebro_internal_tests PRIVATE ebro_fuzz_targets)

if(EBRO_SANITIZERS MATCHES fuzzer)
  add_executable(ebro_fuzz)
  target_link_libraries(ebro_fuzz PRIVATE ebro_fuzz_targets)
  target_link_options(ebro_fuzz PRIVATE -fsanitize=fuzzer)
endif()
