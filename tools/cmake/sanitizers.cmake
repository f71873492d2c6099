# TPUSIM_SANITIZE builds everything under AddressSanitizer and UBSan, and stops at the first fault.
# With Clang it also adds the coverage counters that steer the fuzzer of tests/fuzz.
option(TPUSIM_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
if(TPUSIM_SANITIZE)
  add_compile_options(-g1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      $<$<CXX_COMPILER_ID:Clang>:-fsanitize=fuzzer-no-link>)
  add_link_options(-fsanitize=address,undefined)
endif()

if(TPUSIM_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_executable(tpusim_fuzz tests/fuzz/entry.cpp tests/fuzz/targets.cpp tests/support/temp_dir.cpp)
  target_compile_definitions(tpusim_fuzz PRIVATE TPUSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(tpusim_fuzz PRIVATE tpusim_sim)
  target_link_options(tpusim_fuzz PRIVATE -fsanitize=fuzzer)
endif()
