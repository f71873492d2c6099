find_package(GTest REQUIRED)

# Optimising the tests themselves takes far longer than it saves.
add_compile_options(-O0)
# libsystemc wants an sc_main, which only the tests that use the kernel link in.
add_link_options(LINKER:--as-needed)

# One program a folder, so that a change relinks little and the folders run side by side.
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(tpusim_test_support OBJECT ${support})
target_link_libraries(tpusim_test_support PUBLIC tpusim_sim GTest::gmock)
target_compile_definitions(tpusim_test_support PUBLIC TPUSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_definitions(tpusim_test_support PRIVATE TPUSIM_PROGRAM="$<TARGET_FILE:tpusim>")

file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(TRANSFORM tests REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
include(GoogleTest)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE tpusim_test_support)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST)
endforeach()
add_dependencies(cli_tests tpusim)
target_link_libraries(library_tests PRIVATE tpusim::systemc)
add_dependencies(library_tests tpusim)
add_dependencies(formats_tests tpusim)
add_dependencies(regression_tests tpusim)
