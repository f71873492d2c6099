#include "sim/compiler/precision.h"

namespace tpusim {

void apply_precision(Graph& graph, Precision precision) {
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
  const Policy policy = kPolicies[precision];
  for (Tensor& tensor : graph.tensors) {
    if (is_floating(tensor.type)) {
      tensor.type = tensor.kind == TensorKind::Parameter ? policy.variables : policy.compute;
    }
  }
}

}  // namespace tpusim
