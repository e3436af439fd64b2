visfit_add_layer(optimizers LINK PUBLIC visfit_core PRIVATE Eigen3::Eigen PkgConfig::nlopt)
visfit_precompile_headers(visfit_optimizers <Eigen/Core> include/visfit/optimizers/minimizer.h)
