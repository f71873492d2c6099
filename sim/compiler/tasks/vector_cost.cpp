#include "sim/compiler/tasks/vector_cost.h"

#include <algorithm>

#include "models/base/integer.h"

namespace tpusim {
namespace {

constexpr int kChainRuleOps = 3;

ElementCost element_cost(const Graph& graph, const Operator& op) {
  // A divisor that is broadcast is inverted once, outside the loop.
  if (op.opcode == Opcode::Div && !op.is_gradient &&
      element_count(graph.tensor(op.inputs[1]).shape) <
          element_count(graph.tensor(op.result()).shape)) {
    return info(Opcode::Mul).cost;
  }
  if (op.kind() == OpKind::Convolution) {
    return info(op.opcode).cost;
  }
  if (const auto* reduction = std::get_if<ReductionAttrs>(&op.attributes);
      reduction && reduction->statistic) {
    return statistics_of(op)[*reduction->statistic].cost;
  }
  const OpcodeInfo& function = info(op.opcode);
  ElementCost cost = function.cost;
  // A gradient is a short expression in the result, or else takes the function's own steps again,
  // and then the chain rule's product.
  if (op.is_gradient && function.gradient_reads == GradientReads::Result) {
    return {kChainRuleOps};
  }
  cost.alu +=
      op.is_gradient && function.gradient_reads == GradientReads::Inputs ? kChainRuleOps : 0;
  if (function.kind == OpKind::Elementwise && function.arity == 0) {
    cost.alu *= std::max(1, static_cast<int>(op.inputs.size()) - 1);
  }
  return cost;
}

/// The tensor that the operator's loop runs over.
TensorId looped_over(const Operator& op) {
  if (op.kind() == OpKind::Convolution &&
      op.as<ConvolutionAttrs>().form == ConvolutionForm::FilterGradient) {
    return op.inputs[1];
  }
  return op.kind() == OpKind::Reduction || op.kind() == OpKind::Scatter ? op.inputs[0]
                                                                        : op.result();
}

int64_t lane_size(const Graph& graph, const Placements& placements, TensorId id) {
  const int dim = placements[id].layout.minor();
  return dim < 0 ? 1 : graph.tensor(id).shape[dim];
}

/// Elements change lanes when a reduction runs along them, or when the result has another
/// dimension on them than the input has.
int64_t cross_lane_elements(const Graph& graph, const Placements& placements, const Operator& op,
                            const VectorSpec& unit) {
  const Placement& out = placements[op.result()];
  if (op.kind() == OpKind::Reduction) {
    const Placement& in = placements[op.inputs[0]];
    const bool along_lanes = std::ranges::count(op.axes(), in.layout.minor()) > 0;
    // The ALUs first bring each row down to the width of one register.
    return along_lanes
               ? std::min(in.elements,
                          checked_mul(element_count(graph.tensor(op.result()).shape), unit.lanes))
               : 0;
  }
  if (op.opcode == Opcode::Reshape) {
    return lane_size(graph, placements, op.inputs[0]) == lane_size(graph, placements, op.result())
               ? 0
               : out.elements;
  }
  int64_t elements = 0;
  for (const TensorId input : op.inputs) {
    const Placement& in = placements[input];
    const bool comparable =
        op.kind() == OpKind::Elementwise
            ? graph.tensor(input).shape == graph.tensor(op.result()).shape
            : op.kind() != OpKind::Convolution && in.layout.order.size() == out.layout.order.size();
    if (comparable && in.layout.minor() != out.layout.minor()) {
      elements += std::min(in.elements, out.elements);
    }
  }
  return elements;
}

int64_t conversion_ops(Bytes bytes, DataType type, int64_t float16_ops) {
  const int64_t elements = elements_in(bytes, element_bits(type));
  return type == DataType::Float16 ? checked_mul(elements, float16_ops)
                                   : (element_bits(type) < 32 ? elements : 0);
}

}  // namespace

VectorWork operator_work(const Graph& graph, const Placements& placements, const Operator& op,
                         const VectorSpec& unit) {
  int64_t elements = placements[looped_over(op)].elements;
  VectorWork work{.cross_lane = cross_lane_elements(graph, placements, op, unit)};
  for (const Window& window : op.windows()) {
    // A pooling's window stays in registers along one axis, and is loaded again along the others.
    work.loads = Bytes(checked_mul(elements, kAccumulatorBytes));
    elements = checked_mul(elements, op.kind() == OpKind::Pooling
                                         ? ceil_div(window.size, window.input_dilation)
                                         : window.size);
  }
  const ElementCost cost = element_cost(graph, op);
  work.alu = checked_mul(elements, cost.alu);
  if (op.kind() == OpKind::Convolution) {
    // The registers cannot hold a filter beside a window, so each tap loads and unpacks both of
    // its factors.
    const int64_t factors = checked_mul(elements, 2);
    const DataType type = graph.tensor(op.inputs[0]).type;
    work.loads = bytes_of(type, factors);
    work.alu = checked_add(work.alu, element_bits(type) < 32 ? factors : 0);
  }
  work.transcendental = checked_mul(elements, cost.transcendental);
  if (op.kind() == OpKind::Gather || op.kind() == OpKind::Scatter) {
    // An index that picks a single element takes a second access, to move it to another lane.
    const int64_t rows = indexed_rows(graph, op);
    const bool of_elements = rows == element_count(graph.tensor(looped_over(op)).shape);
    (op.kind() == OpKind::Gather ? work.gathers : work.scatters) =
        checked_mul(rows, of_elements ? 2 : 1);
  }
  return work;
}

VectorWork load_work(Bytes bytes, DataType type, const VectorSpec& unit) {
  return {.alu = conversion_ops(bytes, type, unit.float16_unpack_ops), .loads = bytes};
}

VectorWork store_work(Bytes bytes, DataType type, const VectorSpec& unit) {
  return {.alu = conversion_ops(bytes, type, unit.float16_pack_ops), .stores = bytes};
}

}  // namespace tpusim
