# Defines the targets of Arrow, its compute kernels and Parquet.
#
# They come from the pyarrow wheel, whose libraries have their dependencies linked in and so load in
# a fraction of the time. A project that has found an Arrow of its own keeps that one.
if(TARGET Arrow::arrow_shared)
  find_package(ArrowCompute 27 CONFIG REQUIRED)
  find_package(Parquet 27 CONFIG REQUIRED)
  return()
endif()

find_package(Python 3.14 REQUIRED COMPONENTS Interpreter)
set(isolate_script ${PROJECT_SOURCE_DIR}/tools/package/isolate_arrow.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${isolate_script}
             ${PROJECT_SOURCE_DIR}/tools/package/elf_symbols.py)
execute_process(COMMAND ${Python_EXECUTABLE} ${isolate_script} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
                OUTPUT_VARIABLE arrow_include_directory OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)

function(import_arrow_library target name)
  file(REAL_PATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lib${name}-ebro.so library)
  add_library(${target} SHARED IMPORTED GLOBAL)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${library}
                        INTERFACE_INCLUDE_DIRECTORIES ${arrow_include_directory})
  target_link_libraries(${target} INTERFACE ${ARGN})
  target_link_options(${target} INTERFACE LINKER:-rpath-link,${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endfunction()

import_arrow_library(Arrow::arrow_shared arrow)
import_arrow_library(ArrowCompute::arrow_compute_shared arrow_compute Arrow::arrow_shared)
import_arrow_library(Parquet::parquet_shared parquet Arrow::arrow_shared)
