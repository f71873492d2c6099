file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tpusim_sim STATIC ${sources})
target_link_libraries(tpusim_sim PUBLIC tpusim_models PRIVATE yaml-cpp nlohmann_json::nlohmann_json)
