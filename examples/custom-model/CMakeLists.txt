cmake_minimum_required(VERSION 4.4)
project(custom_model CXX)

find_package(visfit 0.1 REQUIRED)
add_executable(my-visfit main.cc)
target_link_libraries(my-visfit PRIVATE visfit::visfit)
