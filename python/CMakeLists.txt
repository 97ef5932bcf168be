find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native STABLE_ABI NOSTRIP NB_SUPPRESS_WARNINGS
                    native/appender.cc native/bridge.cc native/catalog.cc native/jobs.cc
                    native/module.cc native/options.cc native/streams.cc native/upkeep.cc)
target_link_libraries(_native PRIVATE ebro::ebro)
target_link_options(_native PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
if(EBRO_SANITIZERS)
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/ebro)
else()
  set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/ebro)
endif()

# As pip does for the wheel: compiling the sources takes longer than importing them.
file(GLOB python_sources ebro/*.py)
add_custom_command(OUTPUT bytecode.stamp DEPENDS ${python_sources}
                   COMMAND ${Python_EXECUTABLE} -m compileall -q ${CMAKE_CURRENT_SOURCE_DIR}/ebro
                   COMMAND ${CMAKE_COMMAND} -E touch bytecode.stamp)
add_custom_target(python_bytecode DEPENDS bytecode.stamp)
add_dependencies(_native python_bytecode)
