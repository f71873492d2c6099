find_package(GTest REQUIRED)

# Optimising the tests themselves takes far longer than it saves.
add_compile_options(-O0)
# A library and a program can share a precompiled header only if they are compiled alike.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
# libsystemc wants an sc_main, which only the tests that use the kernel link in.
add_link_options(LINKER:--as-needed)

# The folders mirror the source's. Each is one program, so that a change relinks little.
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(tpusim_test_support OBJECT ${support})
compile_by_part(tpusim_test_support)
target_link_libraries(tpusim_test_support PUBLIC tpusim_sim GTest::gmock)
if(NOT TPUSIM_SANITIZE) # The sanitizers bring their own heap.
  target_link_libraries(tpusim_test_support PUBLIC ${MIMALLOC})
endif()
target_compile_definitions(tpusim_test_support PUBLIC TPUSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           TPUSIM_PROGRAM="$<TARGET_FILE:tpusim>")
target_precompile_headers(tpusim_test_support PRIVATE <fmt/format.h> <gmock/gmock.h> <algorithm>
                          <cmath> <filesystem> <fstream> <nlohmann/json.hpp> <random> <span> <variant>)

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} models/* sim/*)
include(GoogleTest)
foreach(folder IN LISTS folders ITEMS tools formats fuzz regression)
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name}_tests ${sources})
  compile_by_part(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE tpusim_test_support)
  target_precompile_headers(${name}_tests REUSE_FROM tpusim_test_support)
  add_dependencies(${name}_tests tpusim)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST)
endforeach()
target_link_libraries(api_tests PRIVATE tpusim::systemc)

if(TPUSIM_PYTHON)
  add_test(NAME Python COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
                               ${CMAKE_CURRENT_SOURCE_DIR}/python/test_package.py)
  set_tests_properties(Python PROPERTIES ENVIRONMENT_MODIFICATION
                       "PYTHONPATH=set:${PROJECT_BINARY_DIR}/python;PATH=path_list_prepend:${PROJECT_BINARY_DIR}")
endif()
