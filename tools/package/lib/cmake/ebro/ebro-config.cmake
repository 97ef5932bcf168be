# Defines ebro::ebro for C++, which includes Arrow, and ebro::c for C.
if(TARGET ebro::ebro)
  return()
endif()
get_filename_component(ebro_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(ebro::c SHARED IMPORTED)
set_target_properties(ebro::c PROPERTIES
  IMPORTED_LOCATION "${ebro_PREFIX}/lib/libebro_c.so"
  INTERFACE_INCLUDE_DIRECTORIES "${ebro_PREFIX}/include")

# Ebro's libstdc++ comes before the compiler's, so that the program has only one.
add_library(ebro::ebro SHARED IMPORTED)
set_target_properties(ebro::ebro PROPERTIES
  IMPORTED_LOCATION "${ebro_PREFIX}/lib/libebro.so"
  INTERFACE_COMPILE_DEFINITIONS EBRO_VERSION="@VERSION@"
  INTERFACE_COMPILE_FEATURES cxx_std_23
  INTERFACE_INCLUDE_DIRECTORIES "${ebro_PREFIX}/include")
foreach(ebro_library arrow arrow_compute stdc++)
  set_property(TARGET ebro::ebro APPEND PROPERTY
               INTERFACE_LINK_LIBRARIES "${ebro_PREFIX}/lib/lib${ebro_library}-ebro.so")
endforeach()
