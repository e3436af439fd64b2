# The package is assembled in the build directory, where the tests import it.
file(GLOB sources CONFIGURE_DEPENDS binding/*.cc)
pybind11_add_module(_core NO_EXTRAS ${sources})
target_link_libraries(_core PRIVATE visfit_cli)
# binding/block_cache.cc defines the wrappers of malloc, aligned_alloc and free.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL LINKER:--wrap=malloc,--wrap=aligned_alloc,--wrap=free)
target_compile_definitions(_core PRIVATE VISFIT_VERSION="${PROJECT_VERSION}")
set(package ${CMAKE_CURRENT_BINARY_DIR}/visfit)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

list(FILTER VISFIT_PACKAGES INCLUDE REGEX "^lib")
list(JOIN VISFIT_PACKAGES " " libraries)
file(WRITE ${package}/libraries.txt ${libraries})
# Removes the links of modules that no longer exist.
file(GLOB stale_links ${package}/*.py)
if(stale_links)
  file(REMOVE ${stale_links})
endif()
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/visfit visfit/*.py*)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/visfit/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS _core DESTINATION visfit)
  install(FILES ${package}/libraries.txt DESTINATION visfit)
endif()
