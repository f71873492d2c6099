#include "sim/compiler/passes/placement.h"

#include "models/base/integer.h"

namespace tpusim {
namespace {

constexpr int64_t kPageBytes = 4096;

/// Whether an operator's result has the same kinds of dimensions as its inputs of the same rank.
bool keeps_dimensions(const Operator& op) {
  return !op.runs_on_arrays() && op.kind() != OpKind::Gather && op.kind() != OpKind::Scatter &&
         op.kind() != OpKind::Collective && op.kind() != OpKind::Attention &&
         op.opcode != Opcode::Reshape && op.opcode != Opcode::Transpose;
}

/// Finds the tensors that are laid out as images or filters: the operands and results of
/// convolutions and poolings, and the tensors connected to them by operators that keep dimensions.
std::vector<LayoutUse> find_uses(const Graph& graph) {
  std::vector<LayoutUse> uses(graph.tensors.size());
  const auto use = [&](TensorId id) -> LayoutUse& { return uses[id]; };
  const auto spread = [&](TensorId from, TensorId to) {
    if (use(to) == LayoutUse::Plain &&
        graph.tensor(from).shape.size() == graph.tensor(to).shape.size()) {
      use(to) = use(from);
    }
  };
  for (const Operator& op : graph.operators) {
    if (op.kind() == OpKind::Convolution || op.kind() == OpKind::Pooling) {
      use(op.inputs.front()) = use(op.inputs.back()) = use(op.result()) = LayoutUse::Image;
    }
    if (op.kind() == OpKind::Convolution) {
      use(op.as<ConvolutionAttrs>().form == ConvolutionForm::FilterGradient ? op.result()
                                                                            : op.inputs[1]) =
          LayoutUse::Filter;
    }
  }
  // The second round reaches tensors that depend on a tensor marked at the end of the first round.
  // For example, an optimizer's state follows its weight.
  for (int round = 0; round < 2; ++round) {
    for (const Operator& op : graph.operators) {
      if (keeps_dimensions(op)) {
        std::ranges::for_each(op.results, [&](TensorId id) { spread(op.inputs[0], id); });
      }
    }
    for (size_t i = graph.operators.size(); i-- > 0;) {
      if (const Operator& op = graph.operators[i]; keeps_dimensions(op)) {
        for (const TensorId input : op.inputs) {
          spread(op.result(), input);
        }
      }
    }
  }
  return uses;
}

/// Calls `visit(tensor, dimension)` for each dimension that slows the operator if it is on the
/// lanes.
template <typename Visit>
void for_each_slow_dimension(const Graph& graph, const Operator& op, const CompilerPolicy& policy,
                             Visit visit) {
  if (const auto* conv = std::get_if<ConvolutionAttrs>(&op.attributes);
      conv != nullptr && conv->form == ConvolutionForm::Forward && !policy.taps_share_fold &&
      graph.tensor(op.inputs[0]).shape[kFeatureAxis] <= policy.layout_sublanes) {
    visit(op.inputs[0], kFeatureAxis);
  }
  const auto* labels = std::get_if<MatmulLabels>(&op.attributes);
  for (size_t dim = 0; labels != nullptr && dim < labels->out.size(); ++dim) {
    const size_t lhs = labels->lhs.find(labels->out[dim]);
    const size_t rhs = labels->rhs.find(labels->out[dim]);
    if (lhs != std::string::npos && rhs != std::string::npos &&
        graph.tensor(op.result()).shape[dim] > 1) {
      visit(op.inputs[0], static_cast<int>(lhs));
      visit(op.inputs[1], static_cast<int>(rhs));
      visit(op.result(), static_cast<int>(dim));
    }
  }
}

/// For each tensor, the dimensions that are slow on the lanes, either in the tensor
/// itself or in a later tensor that inherits its layout.
std::vector<std::set<int>> find_slow_dimensions(const Graph& graph, const CompilerPolicy& policy) {
  std::vector<std::set<int>> found(graph.tensors.size());
  for (size_t i = graph.operators.size(); i-- > 0;) {
    const Operator& op = graph.operators[i];
    for_each_slow_dimension(graph, op, policy,
                            [&](TensorId id, int dim) { found[id].insert(dim); });
    for (const int dim : found[op.result()]) {
      for (const TensorId input : op.inputs) {
        if (op.opcode == Opcode::Transpose) {
          found[input].insert(op.as<MovementAttrs>().axes[dim]);
        } else if (keeps_dimensions(op) &&
                   graph.tensor(input).shape == graph.tensor(op.result()).shape) {
          found[input].insert(dim);
        }
      }
    }
  }
  return found;
}

}  // namespace

bool Placements::has_slow_lanes(const Graph& graph, const CompilerPolicy& policy) const {
  bool found = false;
  for (const Operator& op : graph.operators) {
    for_each_slow_dimension(graph, op, policy, [&](TensorId id, int dim) {
      found |= all_[id].layout.lanes > 1 && all_[id].layout.minor() == dim;
    });
  }
  return found;
}

Placements::Placements(const Graph& graph, const CompilerPolicy& policy, bool least_padding)
    : all_(graph.tensors.size()) {
  const std::vector<LayoutUse> uses = find_uses(graph);
  const std::vector<std::set<int>> off_lanes =
      least_padding ? std::vector<std::set<int>>(all_.size()) : find_slow_dimensions(graph, policy);
  const Users users(graph);
  for (TensorId id = 0; id < std::ssize(all_); ++id) {
    at(id).storage = id;
    at(id).is_given = !users.producer(id);
    if (at(id).is_given) {
      const Tensor& tensor = graph.tensor(id);
      at(id).layout = tensor.layout
                          ? *tensor.layout
                          : choose_layout(tensor.shape, uses[id], {}, policy, off_lanes[id]);
    }
  }
  for (const Operator& op : graph.operators) {
    for (const TensorId id : op.results) {
      lay_out_result(graph, op, id, uses[id], off_lanes[id], policy);
      at(at(id).storage).is_result |= graph.tensor(id).is_output || users.of(id).empty();
    }
  }
  assign_addresses(graph);
}

void Placements::lay_out_result(const Graph& graph, const Operator& op, TensorId id, LayoutUse use,
                                const std::set<int>& off_lanes, const CompilerPolicy& policy) {
  const Shape& shape = graph.tensor(id).shape;
  const Placement& first = at(op.inputs[0]);
  Placement& result = at(id);

  std::optional<Layout> view;
  if (op.opcode == Opcode::Transpose) {
    view = transposed_layout(first.layout, op.as<MovementAttrs>().axes);
  } else if (op.opcode == Opcode::Reshape) {
    view = reshaped_layout(graph.tensor(op.inputs[0]).shape, first.layout, shape, policy);
    if (view && off_lanes.contains(view->minor())) {
      view.reset();
    }
  }
  const std::optional<Layout>& stated = graph.tensor(id).layout;
  if (stated && (!view || view->order != stated->order)) {
    result.layout = *stated;
    return;
  }
  const Tensor& source = graph.tensor(op.inputs[0]);
  if (view && graph.tensor(id).type == source.type && graph.tensor(id).packing == source.packing) {
    result.layout = std::move(*view);
    result.storage = first.storage;
    return;
  }
  if (op.kind() == OpKind::Elementwise) {
    for (const TensorId input : op.inputs) {
      if (graph.tensor(input).shape == shape) {
        result.layout = at(input).layout;
        return;
      }
    }
  }
  result.layout =
      choose_layout(shape, use, keeps_dimensions(op) ? first.layout.order : std::vector<int>(),
                    policy, off_lanes);
}

// An address matters only for the DRAM banks and rows that it maps to, so freed memory is never
// reused.
void Placements::assign_addresses(const Graph& graph) {
  int64_t next = 0;
  for (size_t id = 0; id < all_.size(); ++id) {
    Placement& placement = all_[id];
    const Tensor& tensor = graph.tensors[id];
    pack_rows(placement.layout, tensor.type);
    placement.elements = padded_elements(tensor.shape, placement.layout);
    placement.bytes = tensor.bytes_for(placement.elements);
    placement.address = static_cast<uint64_t>(next);
    if (tensor.is_cache) {
      at(placement.storage).cache = static_cast<TensorId>(id);
    }
    next = checked_add(next, round_up(placement.bytes.count(), kPageBytes));
  }
  for (const Operator& op : graph.operators) {
    for (const TensorId id : op.results) {
      const TensorId replaced = graph.tensor(id).replaces;
      at(id).address = at(replaced >= 0 ? replaced : at(id).storage).address;
    }
  }
}

}  // namespace tpusim
