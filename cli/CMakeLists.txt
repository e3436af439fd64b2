visfit_add_layer(cli EXCLUDE "/main[.]cc$" LINK PUBLIC visfit_reports PRIVATE Boost::program_options)
visfit_precompile_headers(visfit_cli cli/run/study_outputs.h)
target_compile_definitions(visfit_cli PRIVATE VISFIT_VERSION="${PROJECT_VERSION}")

add_executable(visfit main.cc)
target_link_libraries(visfit PRIVATE visfit_cli)
set_target_properties(visfit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
