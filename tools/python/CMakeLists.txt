find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_core NO_EXTRAS module.cpp)
target_link_libraries(_core PRIVATE tpusim_commands nlohmann_json::nlohmann_json)
target_compile_definitions(_core PRIVATE TPUSIM_VERSION="${PROJECT_VERSION}")
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# With PYTHONPATH=build/python, the package can be used where it was built.
set(package ${PROJECT_BINARY_DIR}/python/tpusim)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tpusim tpusim/*.py)
foreach(file IN LISTS files)
  configure_file(tpusim/${file} ${package}/${file} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS _core DESTINATION tpusim)
  install(TARGETS tpusim DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
