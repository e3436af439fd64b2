# Defines the target visfit::visfit. Its headers include those of Ceres.
include(${CMAKE_CURRENT_LIST_DIR}/require_compiler.cmake)
find_package(Ceres QUIET)
if(NOT Ceres_FOUND)
  set(visfit_FOUND FALSE)
  set(visfit_NOT_FOUND_MESSAGE
    "visfit's headers need Ceres. On Debian or Ubuntu:\n sudo apt-get install libceres-dev")
  return()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/visfit-targets.cmake)
