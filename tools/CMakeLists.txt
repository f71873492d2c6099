file(GLOB sources CONFIGURE_DEPENDS tpusim/*.cpp)
add_executable(tpusim ${sources})
target_link_libraries(tpusim PRIVATE tpusim_sim Boost::program_options)
set_source_files_properties(tpusim/main.cpp PROPERTIES
                            COMPILE_DEFINITIONS TPUSIM_VERSION="${PROJECT_VERSION}")

if(TPUSIM_BENCHMARKS)
  add_subdirectory(bench)
endif()
