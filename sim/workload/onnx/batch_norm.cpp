// Detects a batch norm that an exporter has removed. A folded batch norm leaves a convolution with
// a bias, just as in a model that never had one, so only the exporter's names tell the two apart.
#include <algorithm>
#include <array>

#include "sim/support/text.h"
#include "sim/workload/onnx/passes.h"

namespace tpusim::onnx {
namespace {

/// Substrings that TensorFlow, tf2onnx, ONNX Runtime and Paddle put in the names of folded weights.
constexpr auto kMarks = std::to_array<std::string_view>(
    {"batchnorm", "batch_norm", "merged_input", "fused_bn", "bnfusion"});

bool is_product(const Node& node) {
  return node.type.ends_with("Conv") || node.type == "ConvTranspose" || node.type == "Gemm" ||
         node.type == "MatMul";
}

/// Whether TorchScript generated the name. TorchScript numbers the tensors that it computes at
/// export, and after folding a batch norm these include a convolution's weights and bias.
bool is_numbered(const std::string& name) {
  return name.starts_with("onnx::Conv") ||
         (!name.empty() && name.find_first_not_of("0123456789") == std::string::npos);
}

bool is_folded(const Node& node) {
  if (!is_product(node) || node.inputs.size() < 2 || node.outputs.empty()) {
    return false;
  }
  const auto is_marked = [](const std::string& name) {
    return std::ranges::any_of(kMarks, [&](std::string_view mark) {
      return lower_case(name).find(mark) != std::string::npos;
    });
  };
  // Dynamo keeps the name of the norm's result, which starts with "getitem" because it came out of
  // a tuple.
  return node.outputs[0].starts_with("getitem") ||
         (node.type != "MatMul" &&
          std::any_of(node.inputs.begin() + 1, node.inputs.end(), is_marked)) ||
         (node.inputs.size() > 2 && node.type != "Gemm" && is_numbered(node.inputs[1]) &&
          is_numbered(node.inputs[2]));
}

/// Whether a batch norm is written out as arithmetic: a matmul or convolution, then a stored factor
/// for each feature, then a stored term for each feature.
bool is_written_out(const Body& main) {
  std::set<std::string> vectors;
  const auto note = [&](const std::string& name, const Shape& shape) {
    if (std::ranges::count_if(shape, [](int64_t size) { return size > 1; }) == 1) {
      vectors.insert(name);
    }
  };
  for (const StoredTensor& tensor : main.initializers) {
    note(tensor.name, tensor.shape);
  }
  // `scaled` has each tensor that derives from a matmul or convolution only through per-feature
  // factors, per-feature terms and transposes. The value says whether a factor has been applied.
  std::map<std::string, bool> scaled;
  for (const Node* node : live_nodes(main)) {
    const std::string& out = node->outputs[0];
    const auto value = node->attributes.find("value");
    if (is_product(*node)) {
      scaled[out] = false;
    } else if (node->type == "Constant" && value != node->attributes.end() &&
               value->second.tensor) {
      note(out, value->second.tensor->shape);
    }
    const bool has_vector =
        std::ranges::any_of(node->inputs, [&](const auto& name) { return vectors.contains(name); });
    const bool adds = has_vector && (node->type == "Add" || node->type == "Sub");
    const bool scales = has_vector && (node->type == "Mul" || node->type == "Div");
    for (const std::string& input : node->inputs) {
      if (const auto from = scaled.find(input);
          from != scaled.end() && (adds || scales || node->type == "Transpose")) {
        if (adds && from->second) {
          return true;
        }
        scaled[out] = from->second || scales;
      }
    }
  }
  return false;
}

}  // namespace

bool hides_batch_norm(const Body& main) {
  return std::ranges::any_of(main.nodes, is_folded) || is_written_out(main);
}

}  // namespace tpusim::onnx
