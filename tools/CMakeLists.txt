set(Boost_USE_STATIC_LIBS ON) # One library less to load at start-up.
find_package(Boost REQUIRED COMPONENTS program_options)

file(GLOB sources CONFIGURE_DEPENDS tpusim/*.cpp)
add_executable(tpusim ${sources})
compile_by_folder(tpusim)
target_link_libraries(tpusim PRIVATE tpusim_sim Boost::program_options)
set_source_files_properties(tpusim/main.cpp PROPERTIES
                            COMPILE_DEFINITIONS TPUSIM_VERSION="${PROJECT_VERSION}")

add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/tpusim.bash DEPENDS tpusim
                   COMMAND tpusim completion > ${PROJECT_BINARY_DIR}/tpusim.bash)
# All that `cmake --install` and CPack need.
add_custom_target(installable ALL DEPENDS ${PROJECT_BINARY_DIR}/tpusim.bash tpusim_library)

if(TPUSIM_BENCHMARKS)
  add_subdirectory(bench)
endif()
