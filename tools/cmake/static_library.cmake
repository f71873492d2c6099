# find_static_library(VARIABLE NAME): what to link for a library that programs take statically, since
# each shared library adds to their start-up. Debian's static libraries cannot go into a shared
# object, so the Python module gets the shared one.
function(find_static_library variable name)
  find_library(${variable}_STATIC NAMES lib${name}.a ${name})
  find_library(${variable}_SHARED NAMES ${name})
  set(is_module "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>")
  set(${variable} "$<IF:${is_module},${${variable}_SHARED},${${variable}_STATIC}>" PARENT_SCOPE)
endfunction()
