// The TorchScript exporter writes a tied embedding twice: as the table, and transposed for the
// head. An untied head has the same name and shape, so only the elements can tell the two apart.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "models/base/integer.h"
#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/workload/onnx/file/model.h"

namespace tpusim::onnx {
namespace {

constexpr int64_t kSamples = 64;

/// Elements from all over a matrix, read as if the matrix were transposed if `is_transposed`.
/// Returns nothing if the elements are not at hand.
std::optional<std::vector<std::string>> sample(const StoredTensor& matrix, bool is_transposed) {
  const int64_t rows = matrix.shape[is_transposed ? 1 : 0];
  const int64_t columns = matrix.shape[is_transposed ? 0 : 1];
  const int64_t count = element_count(matrix.shape);
  const int64_t width = matrix.data.length / count;
  std::ifstream file;
  if (std::error_code absent; width > 0 && width <= int64_t{sizeof(double)} &&
                              std::filesystem::is_regular_file(matrix.data.file, absent)) {
    file.open(matrix.data.file, std::ios::binary);
  } else {
    return {};
  }
  std::vector<std::string> elements;
  for (int64_t i = 0; i < kSamples; ++i) {
    const int64_t row = mul_div(rows, i, kSamples);
    const int64_t column = i * i % columns;
    file.seekg(matrix.data.offset +
               width * (is_transposed ? column * rows + row : row * columns + column));
    file.read(elements.emplace_back(width, '\0').data(), width);
  }
  return file ? std::optional(elements) : std::nullopt;
}

/// Matrices that hold one value throughout, such as zeros, prove nothing by being equal.
bool is_varied(const std::vector<std::string>& elements) {
  return std::ranges::count(elements, elements.front()) < kSamples;
}

}  // namespace

void merge_tied_weights(Model& model) {
  Body& main = model.main;
  std::set<std::string> gathered;
  std::set<std::string> multiplied;
  for (const Node& node : main.nodes) {
    if (node.inputs.size() == 2 && node.type == "Gather") {
      gathered.insert(node.inputs[0]);
    } else if (node.inputs.size() >= 2 && (node.type == "MatMul" || node.type == "Gemm")) {
      multiplied.insert(node.inputs[1]);
    }
  }
  std::multimap<Shape, const StoredTensor*> tables;
  for (const StoredTensor& tensor : main.initializers) {
    if (gathered.contains(tensor.name) && tensor.shape.size() == 2 &&
        element_count(tensor.shape) > 0) {
      tables.emplace(Shape{tensor.shape[1], tensor.shape[0]}, &tensor);
    }
  }
  std::set<std::string> copies;
  for (const StoredTensor& head : main.initializers) {
    if (!multiplied.contains(head.name) || gathered.contains(head.name)) {
      continue;
    }
    for (auto [at, end] = tables.equal_range(head.shape); at != end; ++at) {
      const StoredTensor& table = *at->second;
      const auto own = sample(head, /*is_transposed=*/true);
      if (own && is_varied(*own) && own == sample(table, /*is_transposed=*/false)) {
        main.nodes.insert(main.nodes.begin(), {head.name, "Transpose", {table.name}, {head.name}});
        copies.insert(head.name);
        break;
      }
      // The exporter gives such a name to a weight that it has transposed.
      if (!own && head.name.starts_with("onnx::") && table.shape[0] > 4 * table.shape[1]) {
        model.warnings.push_back(fmt::format(
            "{} counts as parameters of its own, but may be a tied copy of {}; put the weights "
            "file beside the model, so that they can be compared",
            quote(head.name), quote(table.name)));
      }
    }
  }
  std::erase_if(main.initializers,
                [&](const StoredTensor& tensor) { return copies.contains(tensor.name); });
}

}  // namespace tpusim::onnx
