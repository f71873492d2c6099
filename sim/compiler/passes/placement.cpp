#include "sim/compiler/passes/placement.h"

#include "models/base/integer.h"

namespace tpusim {
namespace {

constexpr int64_t kPageBytes = 4096;

/// Whether an operator's result has the same kinds of dimensions as its inputs of the same rank.
bool keeps_dimensions(const Operator& op) {
  return op.kind != OpKind::Matmul && op.kind != OpKind::Convolution && op.kind != OpKind::Gather &&
         op.kind != OpKind::Scatter && op.kind != OpKind::Collective && op.function != "reshape" &&
         op.function != "transpose";
}

/// What convolutions and poolings read and write is an image or a filter, and so is what leads
/// there, or comes from there, with its dimensions kept.
std::vector<LayoutUse> find_uses(const Graph& graph) {
  std::vector<LayoutUse> uses(graph.tensors.size());
  const auto use = [&](TensorId id) -> LayoutUse& { return uses[static_cast<size_t>(id)]; };
  const auto spread = [&](TensorId from, TensorId to) {
    if (use(to) == LayoutUse::Plain &&
        graph.tensor(from).shape.size() == graph.tensor(to).shape.size()) {
      use(to) = use(from);
    }
  };
  for (const Operator& op : graph.operators) {
    if (op.kind == OpKind::Convolution || op.kind == OpKind::Pooling) {
      use(op.inputs.front()) = use(op.inputs.back()) = use(op.output) = LayoutUse::Image;
    }
    if (op.kind == OpKind::Convolution) {
      use(op.form == ConvolutionForm::FilterGradient ? op.output : op.inputs[1]) =
          LayoutUse::Filter;
    }
  }
  // The second round reaches what hangs off a tensor that the first found last, as an optimizer's
  // state hangs off a weight.
  for (int round = 0; round < 2; ++round) {
    for (const Operator& op : graph.operators) {
      if (keeps_dimensions(op)) {
        spread(op.inputs[0], op.output);
      }
    }
    for (size_t i = graph.operators.size(); i-- > 0;) {
      if (const Operator& op = graph.operators[i]; keeps_dimensions(op)) {
        for (const TensorId input : op.inputs) {
          spread(op.output, input);
        }
      }
    }
  }
  return uses;
}

}  // namespace

Placements::Placements(const Graph& graph, const CompilerPolicy& policy)
    : all_(graph.tensors.size()) {
  const std::vector<LayoutUse> uses = find_uses(graph);
  std::vector<bool> read(all_.size());
  for (const Operator& op : graph.operators) {
    at(op.output).is_given = false;
    for (const TensorId input : op.inputs) {
      read[static_cast<size_t>(input)] = true;
    }
  }
  for (size_t id = 0; id < all_.size(); ++id) {
    all_[id].storage = static_cast<TensorId>(id);
    if (all_[id].is_given) {
      all_[id].layout = choose_layout(graph.tensors[id].shape, uses[id], {}, policy);
    }
  }
  for (const Operator& op : graph.operators) {
    const auto id = static_cast<size_t>(op.output);
    lay_out_result(graph, op, uses[id], policy);
    at(all_[id].storage).is_result |= graph.tensors[id].is_output || !read[id];
  }
  assign_addresses(graph);
}

void Placements::lay_out_result(const Graph& graph, const Operator& op, LayoutUse use,
                                const CompilerPolicy& policy) {
  const Shape& shape = graph.tensor(op.output).shape;
  const Placement& first = at(op.inputs[0]);
  Placement& result = at(op.output);

  std::optional<Layout> view;
  if (op.function == "transpose") {
    view = transposed_layout(first.layout, op.axes);
  } else if (op.function == "reshape") {
    view = reshaped_layout(graph.tensor(op.inputs[0]).shape, first.layout, shape, policy);
  }
  if (view && graph.tensor(op.output).type == graph.tensor(op.inputs[0]).type) {
    result.layout = std::move(*view);
    result.storage = first.storage;
    return;
  }
  if (op.kind == OpKind::Elementwise) {
    for (const TensorId input : op.inputs) {
      if (graph.tensor(input).shape == shape) {
        result.layout = at(input).layout;
        return;
      }
    }
  }
  result.layout = choose_layout(
      shape, use, keeps_dimensions(op) ? first.layout.order : std::vector<int>(), policy);
}

// Addresses matter only for the banks and rows that they fall on, so none is used twice.
void Placements::assign_addresses(const Graph& graph) {
  int64_t next = 0;
  for (size_t id = 0; id < all_.size(); ++id) {
    Placement& placement = all_[id];
    const Tensor& tensor = graph.tensors[id];
    placement.elements = padded_elements(tensor.shape, placement.layout);
    placement.bytes = Bytes(checked_mul(placement.elements, element_bytes(tensor.type)));
    placement.address = static_cast<uint64_t>(next);
    next = checked_add(next, round_up(placement.bytes.count(), kPageBytes));
  }
  for (const Operator& op : graph.operators) {
    const TensorId replaced = graph.tensor(op.output).replaces;
    at(op.output).address = at(replaced >= 0 ? replaced : at(op.output).storage).address;
  }
}

}  // namespace tpusim
