visfit_add_layer(objectives LINK PUBLIC visfit_datasets visfit_models visfit_optimizers PRIVATE Eigen3::Eigen)
visfit_precompile_headers(visfit_objectives include/visfit/core/tape.h include/visfit/objectives/objective.h)
