# scripts/fuzz.sh builds the fuzzers, with Clang. This target only compiles their sources, for lint.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(visfit_fuzz OBJECT ${sources})
target_link_libraries(visfit_fuzz PRIVATE visfit_studies)
