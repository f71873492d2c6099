Python_add_library(_core MODULE calls.cpp module.cpp)
set_target_properties(_core PROPERTIES SUFFIX .abi3.so)
target_compile_options(_core PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(_core PRIVATE tpusim_commands nlohmann_json::nlohmann_json)
target_compile_definitions(_core PRIVATE TPUSIM_VERSION="${PROJECT_VERSION}" Py_LIMITED_API=0x030A0000)
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# With PYTHONPATH=build/python, the package can be used where it was built.
set(package ${PROJECT_BINARY_DIR}/python/tpusim)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tpusim tpusim/*.py)
foreach(file IN LISTS files)
  configure_file(tpusim/${file} ${package}/${file} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS _core DESTINATION tpusim)
  install(TARGETS tpusim DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
