#include "sim/driver/setup.h"

#include <algorithm>

#include "sim/driver/execution.h"

namespace tpusim {
namespace {

/// The operand type of most of the graph's MACs or, if it has no MACs, the type of its largest
/// tensor.
DataType main_type(const Graph& graph) {
  PerDataType<double> weights;
  for (const Operator& op : graph.operators) {
    const Tensor& operand = graph.tensor(op.inputs[0]);
    weights[operand.type] +=
        real(useful_macs(graph, op)) + real(element_count(operand.shape)) / 1e6;
  }
  return static_cast<DataType>(std::ranges::max_element(weights.values) - weights.values.begin());
}

/// The largest number of keys in any attention of the graph.
int64_t longest_context(const Graph& graph) {
  int64_t keys = 0;
  for (const Operator& op : graph.operators) {
    const auto* attention = std::get_if<AttentionAttrs>(&op.attributes);
    const Tensor& result = graph.tensor(op.result());
    const bool is_softmax =
        op.opcode == Opcode::Softmax && result.is_scores && !result.shape.empty();
    keys = std::max(
        keys, attention != nullptr ? attention->keys : (is_softmax ? result.shape.back() : 0));
  }
  return keys;
}

}  // namespace

WorkKind kind_of_work(const Compilation& compiled, const Setup& setup) {
  using enum WorkKind;
  const Graph& graph = compiled.graph;
  if (graph.is_training_step()) {
    const bool is_sharded = compiled.mesh.slice_devices() > compiled.mesh[MeshAxis::Data];
    return is_sharded ? ShardedTraining : Training;
  }
  int64_t products = 0;
  int64_t of_attention = 0;
  bool convolves = false;
  for (const Operator& op : graph.operators) {
    if (op.is_grouped()) {
      return Experts;
    }
    if (op.runs_on_arrays() || op.kind() == OpKind::Attention) {
      ++products;
      of_attention += op.kind() == OpKind::Attention || graph.tensor(op.result()).is_scores ||
                              graph.tensor(op.inputs[0]).is_scores
                          ? 1
                          : 0;
      convolves |= op.kind() == OpKind::Convolution;
    }
  }
  if (products == of_attention) {
    return products == 0 ? Vector : Attention;
  }
  if (products == 1) {
    return convolves ? Convolution : Matmul;
  }
  if (setup.phase == "decode") {
    return Decode;
  }
  return of_attention > 0 && !convolves ? Prefill : Inference;
}

Setup describe_setup(const Compilation& compiled, const ChipConfig& chip,
                     const WorkloadOptions& shapes) {
  const Graph& graph = compiled.graph;
  const CompileOptions& chosen = compiled.options;
  std::string phase = "inference";
  if (graph.is_training_step()) {
    phase = "training";
  } else if (graph.tokens > 0 && std::ranges::any_of(graph.tensors, &Tensor::is_cache)) {
    phase =
        shapes.phase == DecoderPhase::Decode || graph.tokens == graph.batch ? "decode" : "prefill";
  }
  const CompilerPolicy& policy = chip.compiler;
  const CompilerMode mode = chosen.compiler.value_or(policy.mode);
  const bool has_no_rules = mode == CompilerMode::Xla && policy == policy.without_xla();
  Setup setup = hardware_setup(chip, main_type(graph));
  if (chosen.precision) {
    setup.precision = kPrecisionNames[*chosen.precision];
  }
  setup.weights = chosen.weights ? kStorageNames[*chosen.weights] : "";
  setup.optimizer = chosen.optimizer ? kOptimizerNames[*chosen.optimizer] : "";
  setup.phase = phase;
  setup.context = shapes.seq.value_or(longest_context(graph));
  setup.inputs = graph.example_inputs;
  setup.compiler = kCompilerModeNames[has_no_rules ? CompilerMode::Best : mode];
  return setup;
}

}  // namespace tpusim
