# A project outside the source tree. tests/python/test_extension.py builds it against the installed
# package.
cmake_minimum_required(VERSION 4.4)
project(visfit_extension CXX)

find_package(visfit 0.1 REQUIRED)
add_executable(extended-visfit exploration.cc figure.cc main.cc model.cc objective.cc)
target_link_libraries(extended-visfit PRIVATE visfit::visfit)
