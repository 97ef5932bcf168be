cmake_minimum_required(VERSION 4.4)

# Lets a plain `cmake --preset` use the environment that ./dev has created.
set(dev_environment ${CMAKE_CURRENT_SOURCE_DIR}/.env)
if(EXISTS ${dev_environment}/bin/g++ AND NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(CMAKE_CXX_COMPILER ${dev_environment}/bin/g++)
  set(CMAKE_C_COMPILER ${dev_environment}/bin/gcc)
endif()
list(APPEND CMAKE_PREFIX_PATH ${dev_environment})

project(ebro VERSION 0.1.0 LANGUAGES CXX)

option(EBRO_PYTHON "Build the Python module" OFF)
option(EBRO_TESTS "Build the tests and benchmarks" ON)
set(EBRO_SANITIZERS "" CACHE STRING "The value for -fsanitize=")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Arrow's headers and templates cost more than most of our files, so files are compiled in groups.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
# Clang would not look there for libstdc++.
set(CMAKE_BUILD_RPATH ${dev_environment}/lib)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_SANITIZE "-O1 -g1 -DNDEBUG -D_GLIBCXX_ASSERTIONS -fno-omit-frame-pointer")
set(CMAKE_CXX_FLAGS_COVERAGE "-Og -DNDEBUG --coverage -fprofile-update=single")

find_program(ccache ccache)
if(ccache)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${ccache})
endif()

# GCC takes the contents of an empty std::optional for uninitialised.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
# It takes each file of a unity build for a header.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
# A GNU-unique symbol is shared with every library in the process, whatever its visibility.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
# Arrow needs as much already. Wider vectors are chosen at run time.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options(-march=x86-64-v2)
endif()
# Lets LD_LIBRARY_PATH put another build of the library in place, as the measure of coverage does.
add_link_options(LINKER:--enable-new-dtags)
# Each library that is named but not used lengthens the loader's search for every symbol.
add_link_options(LINKER:--as-needed)
if(EBRO_SANITIZERS)
  add_compile_options(-fsanitize=${EBRO_SANITIZERS} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${EBRO_SANITIZERS})
endif()

include(cmake/arrow.cmake)
foreach(package absl CLI11 fmt hwy libdeflate roaring simdjson utf8proc zstd)
  find_package(${package} CONFIG REQUIRED)
endforeach()
foreach(package aws-crt-cpp aws-cpp-sdk-s3 aws-cpp-sdk-sts azure-identity-cpp azure-storage-blobs-cpp
                google_cloud_cpp_storage)
  find_package(${package} CONFIG REQUIRED)
endforeach()
find_package(CURL REQUIRED)
find_package(Iconv REQUIRED)

add_subdirectory(src)
add_subdirectory(capi)
add_subdirectory(cli)
add_custom_target(product DEPENDS ebro_c ebro_cli)

if(EBRO_PYTHON)
  add_subdirectory(python)
  add_dependencies(product _native)
endif()

if(EBRO_TESTS)
  enable_testing()
  enable_language(C)
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/c)
  add_subdirectory(tests/fuzz)
  add_subdirectory(bench)
endif()
