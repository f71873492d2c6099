# compile_by_folder(TARGET): the sources of each folder become one translation unit, which halves
# the build, since they share their headers and their templates. So the names in a folder's
# anonymous namespaces must differ. -DTPUSIM_UNITY=OFF compiles each file alone, as `tools/lint FILE` does.
option(TPUSIM_UNITY "Compile each folder as one translation unit" ON)

function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TPUSIM_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
