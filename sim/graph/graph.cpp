#include "sim/graph/graph.h"

#include <fmt/format.h>

#include "models/base/integer.h"

namespace tpusim {

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    count = checked_mul(count, size);
  }
  return count;
}

int64_t useful_macs(const Graph& graph, const Operator& op) {
  if (op.kind != OpKind::Matmul && op.kind != OpKind::Convolution) {
    return 0;
  }
  const Shape& lhs = graph.tensor(op.inputs[0]).shape;
  const Shape& rhs = graph.tensor(op.inputs[1]).shape;
  const Shape& out = graph.tensor(op.output).shape;
  if (op.kind == OpKind::Matmul) {
    int64_t macs = element_count(lhs);
    for (size_t dim = 0; dim < rhs.size(); ++dim) {
      if (op.labels.lhs.find(op.labels.rhs[dim]) == std::string::npos) {
        macs = checked_mul(macs, rhs[dim]);
      }
    }
    return macs;
  }
  // Each element of one image meets one of the filter's leading slices.
  const bool of_filter = op.form == ConvolutionForm::FilterGradient;
  const Shape& filter = of_filter ? out : rhs;
  const Shape& image = of_filter ? rhs : (op.form == ConvolutionForm::Forward ? out : lhs);
  return checked_mul(element_count(image), element_count(filter) / filter[0]);
}

int64_t parameter_count(const Graph& graph) {
  int64_t count = 0;
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.kind == TensorKind::Parameter) {
      count = checked_add(count, element_count(tensor.shape));
    }
  }
  return count;
}

std::string format_shape(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

}  // namespace tpusim
