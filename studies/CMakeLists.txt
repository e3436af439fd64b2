visfit_add_layer(studies LINK PUBLIC visfit_objectives
  PRIVATE Eigen3::Eigen HDF5::HDF5 nlohmann_json::nlohmann_json)
visfit_precompile_headers(visfit_studies studies/fitting/fit_problem.h include/visfit/studies/study_result.h)
target_compile_definitions(visfit_studies PRIVATE VISFIT_VERSION="${PROJECT_VERSION}")

# ccache's direct mode does not see embedded files, and -Xpreprocessor turns that mode off.
set_source_files_properties(prediction/model_source.cc PROPERTIES
  OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/parametrizations/colour-cascade.toml
  COMPILE_OPTIONS "-Xpreprocessor;-DVISFIT_EMBEDS_FILES" SKIP_PRECOMPILE_HEADERS ON)
