// Leaves an ONNX file's weights on the disk.
#pragma once

#include <string>
#include <string_view>

namespace tpusim::onnx {

inline constexpr std::string_view kNotOnnx =
    "this is not an ONNX model, or it is cut short; export it again, or fetch the whole file";

/// The file's message, less the elements of its large tensors, which are never read.
std::string read_without_weights(const std::string& path);

}  // namespace tpusim::onnx
