cmake_minimum_required(VERSION 4.4)
project(copy_orders LANGUAGES CXX)

find_package(ebro 0.1 REQUIRED)
add_executable(copy_orders main.cc)
target_link_libraries(copy_orders PRIVATE ebro::ebro)
