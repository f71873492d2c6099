# compile_by_part(TARGET): the sources of each part, such as models/, sim/compiler/ or
# tests/sim/driver/, become one translation unit. Most of the compiler's time goes on the headers and
# templates that a part's files share, so this cuts the build to a fraction. The names in a part's
# anonymous namespaces must therefore differ. -DTPUSIM_UNITY=OFF compiles each file alone, as
# `tools/lint FILE` does, which is quicker after a small edit.
option(TPUSIM_UNITY "Compile each part of the source as one translation unit" ON)

function(compile_by_part target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TPUSIM_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(REGEX MATCH "^(tests/)?(sim/|tools/)?[^/]+" part "${folder}")
    string(MAKE_C_IDENTIFIER "${part}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
