# Installs the program and, for find_package(visfit), one shared library of all layers with its headers.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(visfit_library SHARED)
foreach(layer IN LISTS layers)
  get_target_property(headers visfit_${layer} HEADER_SET)
  target_sources(visfit_library PRIVATE $<TARGET_OBJECTS:visfit_${layer}>
    PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/include FILES ${headers})
endforeach()
target_link_libraries(visfit_library PRIVATE visfit_cli PUBLIC Ceres::ceres)
target_compile_features(visfit_library PUBLIC cxx_std_23)
set_target_properties(visfit_library PROPERTIES OUTPUT_NAME visfit EXPORT_NAME visfit LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/visfit)
install(TARGETS visfit)
install(TARGETS visfit_library EXPORT visfit-targets FILE_SET HEADERS)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(EXPORT visfit-targets NAMESPACE visfit:: DESTINATION ${package})
write_basic_package_version_file(visfit-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/visfit-config.cmake cmake/require_compiler.cmake ${PROJECT_BINARY_DIR}/visfit-config-version.cmake
  DESTINATION ${package})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The visfit authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libceres-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS chromium)
include(CPack)
