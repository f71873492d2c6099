#include "sim/workload/onnx/reader.h"

#include <algorithm>

#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/workload/onnx/passes.h"

namespace tpusim::onnx {
namespace {

/// Integers in a matrix or a vector are token ids.
int64_t count_tokens(const Graph& graph, const std::string& main_input) {
  const auto input = std::ranges::find_if(graph.tensors, [&](const Tensor& tensor) {
    return tensor.kind == TensorKind::Input && tensor.name == main_input;
  });
  const bool has_ids =
      input != graph.tensors.end() && input->type == DataType::Int32 && input->shape.size() <= 2;
  return has_ids ? element_count(input->shape) : 0;
}

Graph import_model(const Model& model, const WorkloadOptions& options) {
  require(model.opset > 0, "the model names no opset of ONNX; export it again");
  const BoundInputs inputs = bind_inputs(model.main.inputs, options);
  Graph graph = lower(model, inputs);
  simplify(graph);
  if (options.batch && *options.batch != graph.batch) {
    graph = rebatch(graph, *options.batch);
  }
  graph.tokens = inputs.tensors.empty() ? 0 : count_tokens(graph, inputs.tensors[0].name);
  return graph;
}

}  // namespace

Graph read(const std::string& path, const WorkloadOptions& options) {
  Graph graph =
      located([&] { return path; }, [&] { return import_model(read_model(path), options); });
  graph.name = file_stem(path);
  return graph;
}

}  // namespace tpusim::onnx
