# Adds the static library visfit_NAME from the sources in and below the current directory, with the
# public headers in include/visfit/NAME.
# Usage: visfit_add_layer(NAME [EXCLUDE REGEX] LINK LIBRARIES...), where REGEX matches sources to omit.
function(visfit_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" EXCLUDE LINK)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/visfit/${name}/*.h)
  if(layer_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${layer_EXCLUDE})
  endif()
  add_library(visfit_${name} STATIC ${sources})
  target_sources(visfit_${name} PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/include FILES ${headers})
  # The private headers are beside their sources, and are not installed.
  target_include_directories(visfit_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(visfit_${name} ${layer_LINK})
endfunction()

# Precompiles the headers that most sources of `target` include.
function(visfit_precompile_headers target)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ REGEX "^[^<]")
  target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <map> <numeric> <set> ${ARGN})
endfunction()
