cmake_minimum_required(VERSION 3.25)
project(tpusim VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Cycle-level simulator of TPU-like systolic-array chips")

option(TPUSIM_PROGRAM "Build the program, which tests and benchmarks need" ${PROJECT_IS_TOP_LEVEL})
option(TPUSIM_INSTALL "Have rules to install and package" ${PROJECT_IS_TOP_LEVEL})
option(TPUSIM_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TPUSIM_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TPUSIM_PYTHON "Build the Python module" OFF)
option(TPUSIM_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The Python module is a shared object. Without interposition, such code is as fast as any.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(PROJECT_IS_TOP_LEVEL)
  # A Python environment on the PATH may have its own protoc and fmt, which do not suit the system's.
  set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
endif()
include(tools/cmake/static_library.cmake)
include(tools/cmake/dependencies.cmake)

# A fused multiply-add rounds once where the PE rounds twice, so contraction stays off.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                    -ffp-contract=off -fno-semantic-interposition $<$<BOOL:${TPUSIM_WERROR}>:-Werror>)

include(tools/cmake/sanitizers.cmake)
include(tools/cmake/unity.cmake)
add_subdirectory(models)
add_subdirectory(sim)
if(TPUSIM_PROGRAM)
  add_subdirectory(tools)
endif()
if(TPUSIM_INSTALL)
  include(tools/cmake/install.cmake)
endif()
if(TPUSIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
