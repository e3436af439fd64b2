if(NOT VISFIT_MPI)
  set(exclusion EXCLUDE "/core/mpi/")
endif()
visfit_add_layer(core ${exclusion}
  LINK PUBLIC Ceres::ceres PRIVATE Boost::headers hwy::hwy PkgConfig::deflate PkgConfig::fftw TBB::tbb
  tomlplusplus::tomlplusplus)
visfit_precompile_headers(visfit_core include/visfit/core/tape.h include/visfit/core/input_error.h)
# Kernels are built for AVX-512, AVX2, SSE4 and NEON, and chosen at run time. SVE is disabled,
# because the kernels require a vector size that is known at compile time.
target_compile_definitions(visfit_core PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
# Kernels fuse a multiplication and an addition only explicitly. Otherwise two kernels that compute
# the same ratio could round differently, and equal images would have a nonzero distance.
target_compile_options(visfit_core PRIVATE -ffp-contract=off)

if(VISFIT_MPI)
  # Only these sources use MPI's flags, so that enabling VISFIT_MPI recompiles nothing else.
  set_source_files_properties(parallel/communicator.cc mpi/rank_group.cc mpi/mpi_communicator.cc PROPERTIES
    COMPILE_DEFINITIONS "VISFIT_MPI;${MPI_CXX_COMPILE_DEFINITIONS}"
    COMPILE_OPTIONS "-isystem$<JOIN:${MPI_CXX_INCLUDE_DIRS},$<SEMICOLON>-isystem>")
  target_link_libraries(visfit_core PRIVATE ${MPI_CXX_LIBRARIES})
endif()
