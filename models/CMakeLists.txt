file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tpusim_models STATIC ${sources})
compile_by_part(tpusim_models)
# Highway includes the first once for each SIMD target, and the second must not be among those.
set_source_files_properties(array/simd_grid.cpp array/wired_pe.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(tpusim_models PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
# Debian builds SystemC as C++17, and its headers refuse to link with any other standard.
target_compile_definitions(tpusim_models PUBLIC SC_CPLUSPLUS=201703L)
target_link_libraries(tpusim_models PUBLIC PkgConfig::SystemC fmt::fmt)
# Highway's headers are enough. These options keep it to the features that the grid checks for.
target_include_directories(tpusim_models SYSTEM PRIVATE
                           $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tpusim_models PRIVATE HWY_DISABLE_PCLMUL_AES HWY_DISABLE_F16C
                           HWY_DISABLED_TARGETS=HWY_SSSE3)
