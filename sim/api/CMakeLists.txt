# The public face of the simulator. Only include/ is installed, and no other header is reachable
# from these targets.
add_library(tpusim_library STATIC tpusim.cpp systemc.cpp)
target_include_directories(tpusim_library PUBLIC
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(tpusim_library PUBLIC cxx_std_17)
target_link_libraries(tpusim_library PRIVATE tpusim_sim
                      $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

add_library(tpusim_systemc INTERFACE)
target_link_libraries(tpusim_systemc INTERFACE tpusim_library PkgConfig::SystemC)
target_compile_definitions(tpusim_systemc INTERFACE
                           $<TARGET_PROPERTY:tpusim_models,INTERFACE_COMPILE_DEFINITIONS>)

set_target_properties(tpusim_library PROPERTIES EXPORT_NAME tpusim OUTPUT_NAME tpusim)
set_target_properties(tpusim_systemc PROPERTIES EXPORT_NAME systemc)
add_library(tpusim::tpusim ALIAS tpusim_library)
add_library(tpusim::systemc ALIAS tpusim_systemc)
