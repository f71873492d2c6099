#include "sim/workload/onnx/reader.h"

#include <algorithm>

#include "sim/support/error.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "sim/workload/onnx/passes.h"

namespace tpusim::onnx {
namespace {

constexpr int64_t kFirstOpset = 11;
constexpr int64_t kLastOpset = 25;

/// The number of tokens in the main input. An integer vector or matrix is taken to hold token ids.
int64_t count_tokens(const Graph& graph, const std::string& main_input) {
  const auto input = std::ranges::find_if(graph.tensors, [&](const Tensor& tensor) {
    return tensor.kind == TensorKind::Input && tensor.name == main_input;
  });
  const bool has_ids =
      input != graph.tensors.end() && input->type == DataType::Int32 && input->shape.size() <= 2;
  return has_ids ? element_count(input->shape) : 0;
}

/// Chooses the batch axis. If no name identifies it, it is the first axis, unless only the second
/// can hold the examples, as in a transformer whose tokens come first.
int choose_batch_axis(Lowered& lowered, const BoundInputs& inputs) {
  if (inputs.batch_axis || inputs.tensors.empty()) {
    return inputs.batch_axis.value_or(0);
  }
  const Tensor& first = inputs.tensors[0];
  if (first.shape.size() == (is_floating(first.type) ? 3 : 2) && first.shape[1] > 0 &&
      !holds_examples(lowered, 0)) {
    lowered.graph.batch = first.shape[1];
    if (holds_examples(lowered, 1)) {
      return 1;
    }
    lowered.graph.batch = inputs.batch;
  }
  return 0;
}

/// Marks the KV cache. Exporters give a decoder's cache a name that starts with "past", and append
/// the new tokens to it.
void mark_caches(Graph& graph) {
  for (const Operator& op : graph.operators) {
    Tensor& first = graph.tensor(op.inputs[0]);
    if (first.kind == TensorKind::Input && first.name.starts_with("past") &&
        first.shape.size() >= 4) {
      first.is_cache = true;
      graph.tensor(op.result()).is_cache = op.opcode == Opcode::Concat;
    }
  }
}

Graph import_model(const Model& model, const WorkloadOptions& options) {
  require(model.opset > 0, "the model names no opset of ONNX; export it again");
  require(options.inputs.empty(),
          "--inputs names the arguments of an XLA program, and this is not one; leave it out");
  const BoundInputs inputs = bind_inputs(model.main, options);
  Lowered lowered = lower(model, inputs);
  const bool has_roles = model.declared.has("parameters");
  if (!has_roles) {
    classify_weights(lowered);
  }
  multiply_quantized(lowered.graph);
  const std::vector<Tensor> unread = simplify(lowered);
  for (const std::string& batch : model.declared.of("batch")) {
    lowered.graph.batch = parse_integer(batch, "tpusim.batch", 1);
  }
  require(!model.declared.has("fixed_batch") ||
              options.batch.value_or(lowered.graph.batch) == lowered.graph.batch,
          "the model's shapes depend on its data, so it has only the batch {}; export it at the "
          "batch that you want",
          lowered.graph.batch);
  const int axis = model.declared.has("batch") ? 0 : choose_batch_axis(lowered, inputs);
  Graph graph = options.batch.value_or(lowered.graph.batch) == lowered.graph.batch
                    ? std::move(lowered.graph)
                    : rebatch(lowered, axis, *options.batch);
  graph.tokens = inputs.tensors.empty() ? 0 : count_tokens(graph, inputs.tensors[0].name);
  mark_caches(graph);
  if (has_roles) {
    std::ranges::copy(unread, std::back_inserter(graph.tensors));
  }
  graph.hides_batch_norm = !has_roles && hides_batch_norm(model.main);
  graph.has_open_types = model.declared.has("open_types");
  std::ranges::copy(model.declared.of("inputs"), std::back_inserter(graph.example_inputs));
  std::ranges::copy(model.declared.of("warnings"), std::back_inserter(graph.warnings));
  graph.warnings.insert(graph.warnings.end(), model.warnings.begin(), model.warnings.end());
  if (model.opset < kFirstOpset || model.opset > kLastOpset) {
    graph.warnings.push_back(fmt::format(
        "the model has opset {}, and its operators are read as in opsets {} to {}, where some may "
        "differ; export it at one of those, or use onnx.version_converter",
        model.opset, kFirstOpset, kLastOpset));
  }
  return graph;
}

}  // namespace

Graph read(const std::string& path, const WorkloadOptions& options) {
  Graph graph =
      located([&] { return path; }, [&] { return import_model(read_model(path), options); });
  graph.name = file_stem(path);
  graph.is_exported = true;
  return graph;
}

}  // namespace tpusim::onnx
