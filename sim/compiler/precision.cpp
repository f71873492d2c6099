#include "sim/compiler/precision.h"

namespace tpusim {

int64_t matmul_passes(const MxuSpec& mxu, DataType operands, MatmulPrecision precision) {
  constexpr EnumArray<MatmulPrecision, int64_t, 3> kPasses{{1, 3, 6}};
  return is_floating(operands) && mxu.multiplied_type(operands) == DataType::BFloat16
             ? kPasses[precision]
             : 1;
}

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
