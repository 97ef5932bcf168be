find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

add_executable(ebro_tests appender_test.cc cancellation_test.cc commit_test.cc foreign_files_test.cc
                          memory_limit_test.cc row_changes_test.cc streams_test.cc support.cc
                          table_test.cc upkeep_test.cc)
target_link_libraries(ebro_tests PRIVATE ebro::ebro fmt::fmt GTest::gtest_main Parquet::parquet_shared)

# The decoder and the stores are tested from the inside; all else goes through the public API.
add_executable(ebro_internal_tests decoder_test.cc snappy_test.cc store_test.cc support.cc)
target_link_libraries(ebro_internal_tests PRIVATE ebro_core GTest::gtest_main)
add_dependencies(ebro_tests ebro_internal_tests)
# It holds the library's code, so it loads the modules from its own directory.
foreach(module azure gcs http s3)
  file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  file(CREATE_LINK ../lib/ebro_${module}.so ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ebro_${module}.so SYMBOLIC)
endforeach()

foreach(program ebro_tests ebro_internal_tests)
  if(EBRO_SANITIZERS STREQUAL thread)
    target_sources(${program} PRIVATE sixteen_cores.cc)
  endif()
  gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# So that the lint sees it in every configuration.
add_library(sixteen_cores OBJECT EXCLUDE_FROM_ALL sixteen_cores.cc)
target_link_libraries(sixteen_cores PRIVATE ebro_headers GTest::gtest)

add_executable(print_defaults print_defaults.cc)
target_link_libraries(print_defaults PRIVATE ebro::ebro)

add_library(failing_new MODULE failing_new.cc)
add_dependencies(ebro_tests failing_new print_defaults)

add_subdirectory(simulation)
