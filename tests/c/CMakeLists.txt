# These are compiled and linked as C, and know nothing of Arrow but its C interface.
get_target_property(arrow_headers Arrow::arrow_shared INTERFACE_INCLUDE_DIRECTORIES)
function(add_c_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ebro::c)
  target_include_directories(${name} SYSTEM PRIVATE ${arrow_headers})
  set_target_properties(${name} PROPERTIES C_STANDARD 23 C_EXTENSIONS OFF LINKER_LANGUAGE C)
  target_compile_options(${name} PRIVATE -Wpedantic -Werror)
endfunction()

add_executable(ebro_cpp_example EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/cmake/main.cc)
target_link_libraries(ebro_cpp_example PRIVATE ebro::ebro)

add_c_program(ebro_c_test c_test.c)
add_c_program(ebro_c_example ${PROJECT_SOURCE_DIR}/examples/copy_table.c)
add_c_program(ebro_bench_c ${PROJECT_SOURCE_DIR}/bench/c_abi.c)
add_dependencies(ebro_tests ebro_c_test ebro_c_example)

add_test(NAME C.UsesEveryFunction
         COMMAND sh -c "d=$(mktemp -d) && trap 'rm -r $d' EXIT && $<TARGET_FILE:ebro_c_test> $d")
