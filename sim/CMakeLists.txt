file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/sim/api/[^/]*$")
add_library(tpusim_sim STATIC ${sources})
compile_by_folder(tpusim_sim)
# GCC would take it for a header, whose classes must not hold its private types.
set_source_files_properties(report/vcd.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(tpusim_sim PUBLIC tpusim_models PRIVATE yaml-cpp ${CMAKE_DL_LIBS}
                      $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

include(${PROJECT_SOURCE_DIR}/tools/cmake/bundle_files.cmake)
bundle_files(tpusim_sim configs/*.yaml configs/profiles/*.yaml configs/sweeps/*.yaml
             traces/*.yaml traces/measured/*.csv
             sim/report/html/*.html sim/report/html/*.css sim/report/html/*.js
             sim/studies/sweep/report/*.css sim/studies/sweep/report/*.js sim/studies/validation/*.js
             sim/studies/serving/*.js
             ${CHART_JS})

include(${PROJECT_SOURCE_DIR}/tools/cmake/onnx_schema.cmake)
target_link_libraries(tpusim_sim PRIVATE onnx_schema)

add_subdirectory(api)
