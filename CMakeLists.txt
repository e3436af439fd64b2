cmake_minimum_required(VERSION 4.4)
# FindHDF5 needs C.
project(visfit VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Fits models of vision to human data, and accepts or refutes them")

include(cmake/require_compiler.cmake)

option(VISFIT_TESTS "Build the tests and benchmarks" ON)
option(VISFIT_MPI "Share runs between the ranks of MPI" OFF)
option(VISFIT_PYTHON "Build the Python package" OFF)
option(VISFIT_STATIC_LIBSTDCXX "Link GCC 16's libstdc++ statically, so that binaries run where it is not installed" ON)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# No source imports a C++ module, and the scan would preprocess each source a second time.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The program, the shared library and the Python module are linked from the same objects.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Designated initializers leave fields to their defaults on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

add_link_options(LINKER:--as-needed)
if(VISFIT_STATIC_LIBSTDCXX)
  # Debian's libraries still load the system's libstdc++, so the static copy exports no symbol.
  # libgcc stays shared: with two unwinders, an exception from a shared library aborts the process.
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,libstdc++.a)
  # std::format needs arithmetic routines that Debian's libgcc_s lacks. libgcc.a has no unwinder.
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lgcc")
endif()

include(cmake/dependencies.cmake)
include(cmake/layer.cmake)

# Each layer depends only on those before it.
set(layers core optimizers datasets models objectives studies reports cli)
foreach(layer IN LISTS layers)
  add_subdirectory(${layer})
endforeach()
# These layers have no hot loops, so -O3 would only increase the compile time.
foreach(layer optimizers studies reports cli)
  target_compile_options(visfit_${layer} PRIVATE $<$<CONFIG:Release>:-O2>)
endforeach()

if(VISFIT_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()
if(VISFIT_TESTS)
  enable_testing()
  add_subdirectory(benchmarks)
  add_subdirectory(tests)
  add_subdirectory(fuzz)
endif()
