find_package(benchmark REQUIRED)

# The benchmarks run in this order. Linux starts a child's peak memory at its parent's, so whole
# processes are measured before the grids make this one large.
add_executable(tpusim_bench EXCLUDE_FROM_ALL main.cpp process.cpp process_bench.cpp sweep_bench.cpp
                            search_bench.cpp grid_bench.cpp dram_bench.cpp agreement_bench.cpp)
target_link_libraries(tpusim_bench PRIVATE tpusim_sim benchmark::benchmark)
target_compile_definitions(tpusim_bench PRIVATE TPUSIM_PROGRAM="$<TARGET_FILE:tpusim>"
                           TPUSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(tpusim_bench tpusim)
