# The target onnx_schema: ONNX's messages on protobuf's lite runtime. Both are linked statically,
# because loading the shared libraries would take longer than a small simulation.
cmake_path(GET ONNX_SCHEMA PARENT_PATH schema_folder)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/onnx_schema)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/onnx.pb.cc ${generated}/onnx.pb.h
  COMMAND ${PROTOC} --cpp_out=lite:${generated} -I${schema_folder} ${ONNX_SCHEMA}
  DEPENDS ${ONNX_SCHEMA}
  VERBATIM)

add_library(onnx_schema STATIC ${generated}/onnx.pb.cc)
set_target_properties(onnx_schema PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(onnx_schema PRIVATE -w -O1)
target_include_directories(onnx_schema SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(onnx_schema PUBLIC $<BUILD_INTERFACE:${PROTOBUF_LITE}>)
