#include "sim/workload/huggingface/quantize.h"

#include <algorithm>
#include <map>
#include <utility>

#include "sim/graph/editor.h"

namespace tpusim::huggingface {
namespace {

std::optional<MatrixFormat> format_of(const Quantization& quantization, const Module& module) {
  const auto rule = std::ranges::find_if(
      quantization.rules, [&](const QuantizationRule& each) { return each.selects(module); });
  return rule == quantization.rules.end() ? std::nullopt : rule->format;
}

/// Packing has scales of one width. A group whose scale and zero point take another width becomes
/// the block that has the same overhead for each weight.
void store_as(Tensor& weights, const MatrixFormat& format, int64_t features) {
  const int64_t group = format.group > 0 ? format.group : features;
  weights.type = format.type;
  weights.packing.scale_block =
      std::max<int64_t>(1, mul_div(group, 8 * Packing::kScaleBytes, format.group_bits));
}

/// Quantizes the input of each matmul whose weights are a key of `types`. Matmuls that read the
/// same input share its quantized form.
void quantize_inputs(Graph& graph, const std::map<TensorId, DataType>& types) {
  GraphEditor editor(graph, Phase::Forward);
  std::map<std::pair<TensorId, DataType>, TensorId> quantized;
  for (Operator& op : std::exchange(graph.operators, {})) {
    if (op.kind() == OpKind::Matmul && types.contains(op.inputs[1])) {
      const DataType type = types.at(op.inputs[1]);
      const auto [entry, is_new] = quantized.try_emplace({op.inputs[0], type});
      if (is_new) {
        const Tensor input = editor.tensor(op.inputs[0]);
        const TensorId scale =
            editor.add_tensor({op.name + "/input_scale", {}, input.type, TensorKind::Constant});
        entry->second = editor.add({.name = op.name + "/quantize",
                                    .opcode = Opcode::Quantize,
                                    .attributes = ElementwiseAttrs{},
                                    .inputs = {op.inputs[0], scale},
                                    .block = op.block},
                                   {.shape = input.shape, .type = type});
        graph.tensor(entry->second).packing.scale_block = input.shape.back();
      }
      op.inputs[0] = entry->second;
    }
    graph.operators.push_back(std::move(op));
  }
}

}  // namespace

void quantize(Graph& graph, const Quantization& quantization, const ModuleNames& names,
              bool is_wrapped) {
  std::map<TensorId, DataType> input_types;
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    Tensor& tensor = graph.tensor(id);
    if (tensor.is_cache && quantization.kv_cache) {
      store_as(tensor, {*quantization.kv_cache}, tensor.shape.back());
    }
    const std::optional<Module> module = find_module(names, is_wrapped, tensor.name);
    if (const auto format = module ? format_of(quantization, *module) : std::nullopt) {
      const bool is_table = module->kind == ModuleKind::Embedding;
      store_as(tensor, *format, tensor.shape.end()[is_table ? -1 : -2]);
      if (format->activations && !is_table) {
        input_types[id] = *format->activations;
      }
    }
  }
  quantize_inputs(graph, input_types);
  std::ranges::copy(quantization.warnings, std::back_inserter(graph.warnings));
  if (std::ranges::all_of(graph.tensors, &Packing::is_plain, &Tensor::packing)) {
    graph.warnings.push_back(quantization.place +
                             ": the quantization config selects none of this model's matrices");
  }
}

}  // namespace tpusim::huggingface
