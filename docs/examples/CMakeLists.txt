cmake_minimum_required(VERSION 3.25)
project(tpusim_examples CXX)

set(TPUSIM_GIT_URL "" CACHE STRING "Fetch tpusim from here instead of finding an installed one")
set(TPUSIM_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")

if(TPUSIM_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(tpusim GIT_REPOSITORY ${TPUSIM_GIT_URL} GIT_TAG ${TPUSIM_GIT_TAG})
  FetchContent_MakeAvailable(tpusim)
else()
  find_package(tpusim 0.1 REQUIRED)
endif()

add_executable(simulate simulate.cpp)
target_link_libraries(simulate PRIVATE tpusim::tpusim)

add_executable(test_bench test_bench.cpp)
target_link_libraries(test_bench PRIVATE tpusim::systemc)
