#include "sim/compiler/passes/precision.h"

#include <map>

#include "sim/graph/editor.h"

namespace tpusim {

int64_t matmul_passes(const MxuSpec& mxu, DataType operands, MatmulPrecision precision) {
  constexpr EnumArray<MatmulPrecision, int64_t, 3> kPasses{{1, 3, 6}};
  return is_floating(operands) && mxu.multiplied_type(operands) == DataType::BFloat16
             ? kPasses[precision]
             : 1;
}

void apply_precision(Graph& graph, std::optional<Precision> precision) {
  if (!precision) {
    return;
  }
  using enum DataType;
  struct Policy {
    DataType compute;
    DataType variables;
  };
  constexpr EnumArray<Precision, Policy, 6> kPolicies{{{
      {Float32, Float32},
      {BFloat16, Float32},
      {BFloat16, BFloat16},
      {Float16, Float32},
      {Float16, Float16},
      {Int8, Int8},
  }}};
  const Policy policy = kPolicies[*precision];
  for (Tensor& tensor : graph.tensors) {
    if (is_floating(tensor.type)) {
      tensor.type = tensor.kind == TensorKind::Parameter ? policy.variables : policy.compute;
    }
  }
}

void cast_weights(Graph& graph) {
  GraphEditor editor(graph, Phase::Forward);
  std::map<TensorId, TensorId> casts;
  for (Operator& op : std::exchange(graph.operators, {})) {
    for (size_t i = 0; op.runs_on_arrays() && i < 2; ++i) {
      const Tensor& weights = graph.tensor(op.inputs[i]);
      const DataType other = graph.tensor(op.inputs[1 - i]).type;
      if (weights.kind == TensorKind::Parameter && is_floating(other) &&
          element_bits(weights.type) > element_bits(other)) {
        const auto [cast, is_new] = casts.try_emplace(op.inputs[i]);
        if (is_new) {
          cast->second = editor.add(weights.name + "/cast", Opcode::Convert, {op.inputs[i]},
                                    {.shape = weights.shape, .type = other});
        }
        op.inputs[i] = cast->second;
      }
    }
    graph.operators.push_back(std::move(op));
  }
}

}  // namespace tpusim
