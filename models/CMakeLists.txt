visfit_add_layer(models LINK PUBLIC visfit_core PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
visfit_precompile_headers(visfit_models include/visfit/core/tape.h include/visfit/models/model.h)
