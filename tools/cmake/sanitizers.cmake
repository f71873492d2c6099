option(TPUSIM_SANITIZE "Build with AddressSanitizer and UBSan, which stop at the first fault" OFF)
include(CMakeDependentOption)
cmake_dependent_option(TPUSIM_FUZZER "Build the fuzzer of tests/fuzz" ON
                       "TPUSIM_SANITIZE;CMAKE_CXX_COMPILER_ID STREQUAL Clang" OFF)

if(TPUSIM_SANITIZE)
  add_compile_options(-g1 -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

if(TPUSIM_FUZZER)
  # These coverage counters steer the fuzzer. They slow everything else.
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_executable(tpusim_fuzz tests/fuzz/entry.cpp tests/fuzz/targets.cpp tests/support/temp_dir.cpp)
  target_compile_definitions(tpusim_fuzz PRIVATE TPUSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(tpusim_fuzz PRIVATE tpusim_sim)
  target_link_options(tpusim_fuzz PRIVATE -fsanitize=fuzzer)
endif()
