visfit_add_layer(reports LINK PUBLIC visfit_studies PRIVATE nlohmann_json::nlohmann_json)
visfit_precompile_headers(visfit_reports include/visfit/core/format.h include/visfit/studies/study_result.h)

# The HTML assets and plotly.js are embedded in the binary, so that a report is one file that works offline.
set(minified_plotly ${CMAKE_CURRENT_BINARY_DIR}/plotly.min.js)
add_custom_command(OUTPUT ${minified_plotly}
  COMMAND ${ESBUILD} ${PLOTLY_JS} --minify --log-level=error --outfile=${minified_plotly}
    "--banner:js=/* plotly.js, copyright Plotly, Inc., under the MIT licence */"
  VERBATIM
  DEPENDS ${PLOTLY_JS})
set(html_directory ${CMAKE_CURRENT_SOURCE_DIR}/html)
# The direct mode of ccache 4.7 does not hash the files of #embed, and would return a stale object.
# -Xpreprocessor disables that mode, so that ccache hashes the preprocessed source, which contains them.
set_source_files_properties(html/assets.cc PROPERTIES
  COMPILE_DEFINITIONS "VISFIT_PLOTLY_PATH=\"${minified_plotly}\""
  COMPILE_OPTIONS "-Xpreprocessor;-DVISFIT_EMBEDS_FILES"
  SKIP_PRECOMPILE_HEADERS ON
  OBJECT_DEPENDS "${minified_plotly};${html_directory}/page.mustache;${html_directory}/page.css;${html_directory}/figures.js")
target_sources(visfit_reports PRIVATE ${minified_plotly})
target_include_directories(visfit_reports SYSTEM PRIVATE ${MUSTACHE_INCLUDE})
