visfit_add_layer(datasets LINK PUBLIC visfit_core
  PRIVATE ${CSV_LIBRARY} OpenEXR::OpenEXR PkgConfig::deflate PkgConfig::matio PkgConfig::stb PkgConfig::turbojpeg TIFF::TIFF)
visfit_precompile_headers(visfit_datasets include/visfit/core/image.h include/visfit/datasets/table.h)
