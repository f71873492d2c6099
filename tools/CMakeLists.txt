file(GLOB sources CONFIGURE_DEPENDS tpusim/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|heap)\\.cpp$")
add_library(tpusim_commands STATIC ${sources})
compile_by_part(tpusim_commands)
target_compile_options(tpusim_commands PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(tpusim_commands PUBLIC tpusim_sim PRIVATE Boost::headers ${PROGRAM_OPTIONS})

add_executable(tpusim tpusim/main.cpp)
target_link_libraries(tpusim PRIVATE tpusim_commands)
target_compile_definitions(tpusim PRIVATE TPUSIM_VERSION="${PROJECT_VERSION}")
if(NOT TPUSIM_SANITIZE) # The sanitizers bring their own heap.
  target_sources(tpusim PRIVATE tpusim/heap.cpp)
  target_link_libraries(tpusim PRIVATE ${MIMALLOC})
endif()

add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/tpusim.bash DEPENDS tpusim
                   COMMAND tpusim completion > ${PROJECT_BINARY_DIR}/tpusim.bash)
# All that `cmake --install` and CPack need.
add_custom_target(installable ALL DEPENDS ${PROJECT_BINARY_DIR}/tpusim.bash tpusim_library)

if(TPUSIM_PYTHON)
  add_subdirectory(python)
endif()
if(TPUSIM_BENCHMARKS)
  add_subdirectory(bench)
endif()
