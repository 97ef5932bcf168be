add_executable(ebro_bench EXCLUDE_FROM_ALL native.cc)
target_link_libraries(ebro_bench PRIVATE ebro::ebro)

add_executable(ebro_bench_proxy EXCLUDE_FROM_ALL proxy.cc)
target_link_libraries(ebro_bench_proxy PRIVATE CLI11::CLI11)
add_executable(ebro_bench_floor EXCLUDE_FROM_ALL floor.cc)
target_link_libraries(ebro_bench_floor PRIVATE ebro_core CLI11::CLI11)
add_dependencies(ebro_bench ebro_bench_c ebro_bench_floor ebro_bench_proxy)
