file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/sim/api/[^/]*$")
# Readers, reports and studies take little of a run's time, and -O1 compiles them a third faster.
set(outer_pattern "/sim/(config|report|studies|workload)/")
set(outer_sources ${sources})
list(FILTER outer_sources INCLUDE REGEX ${outer_pattern})
list(FILTER sources EXCLUDE REGEX ${outer_pattern})
add_library(tpusim_outer OBJECT ${outer_sources})
compile_by_part(tpusim_outer)
target_compile_options(tpusim_outer PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(tpusim_outer PRIVATE tpusim_models yaml-cpp nlohmann_json::nlohmann_json onnx_schema)
# GCC would take it for a header, whose classes must not hold its private types.
set_source_files_properties(report/vcd.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(tpusim_sim STATIC ${sources})
compile_by_part(tpusim_sim)
target_sources(tpusim_sim PRIVATE $<TARGET_OBJECTS:tpusim_outer>)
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
