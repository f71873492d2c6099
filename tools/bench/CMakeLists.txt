find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tpusim_bench ${sources})
target_link_libraries(tpusim_bench PRIVATE tpusim_sim benchmark::benchmark)
target_compile_definitions(tpusim_bench PRIVATE TPUSIM_PROGRAM="$<TARGET_FILE:tpusim>")
add_dependencies(tpusim_bench tpusim)
