#include "sim/compiler/layout.h"

#include <algorithm>
#include <numeric>

#include "models/numerics/integer.h"

namespace tpusim {
namespace {

constexpr int64_t kPageBytes = 4096;

std::vector<int> row_major(size_t rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// Images keep their features minor, and filters their two feature dimensions.
void order_convolution(const Operator& op, std::vector<Placement>& placements) {
  const size_t filter = op.form == ConvolutionForm::FilterGradient ? 2 : 1;
  const std::array tensors{op.inputs[0], op.inputs[1], op.output};
  for (size_t i = 0; i < tensors.size(); ++i) {
    std::vector<int>& order = placements[static_cast<size_t>(tensors[i])].layout.order;
    order = row_major(order.size());
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    if (i == filter) {
      std::rotate(order.begin(), order.begin() + 1, order.end());
    }
  }
}

}  // namespace

int64_t padded_elements(const Shape& shape, const Layout& layout) {
  int64_t elements = 1;
  for (size_t position = 0; position < layout.order.size(); ++position) {
    const int64_t size = shape[static_cast<size_t>(layout.order[position])];
    elements = checked_mul(elements, round_up(size, layout.tile_at(position)));
  }
  return elements;
}

std::vector<Placement> place_tensors(const Graph& graph, const CompilerPolicy& /*policy*/) {
  std::vector<Placement> placements(graph.tensors.size());
  for (size_t id = 0; id < placements.size(); ++id) {
    placements[id].layout.order = row_major(graph.tensors[id].shape.size());
  }
  for (const Operator& op : graph.operators) {
    if (op.kind == OpKind::Convolution) {
      order_convolution(op, placements);
    }
  }
  int64_t next = 0;
  for (size_t id = 0; id < placements.size(); ++id) {
    Placement& placement = placements[id];
    const Tensor& tensor = graph.tensors[id];
    placement.elements = padded_elements(tensor.shape, placement.layout);
    placement.bytes = Bytes(checked_mul(placement.elements, element_bytes(tensor.type)));
    placement.address = static_cast<uint64_t>(next);
    next = checked_add(next, round_up(placement.bytes.count(), kPageBytes));
  }
  return placements;
}

}  // namespace tpusim
