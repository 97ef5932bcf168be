add_library(ebro_c SHARED boundary.cc changes.cc handles.cc reads.cc upkeep.cc)
add_library(ebro::c ALIAS ebro_c)
target_include_directories(ebro_c INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ebro_c PRIVATE ebro::ebro fmt::fmt)
# The engine's threads may call back into it until the process ends, so it is never unloaded.
target_link_options(ebro_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                   LINKER:-z,nodelete)
set_target_properties(ebro_c PROPERTIES SOVERSION 0 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
