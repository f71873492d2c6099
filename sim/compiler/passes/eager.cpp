#include "sim/compiler/passes/eager.h"

#include <algorithm>
#include <array>
#include <utility>

#include "sim/graph/editor.h"

namespace tpusim {
namespace {

/// The operators that autocast runs in fp32.
constexpr std::array kWideOpcodes{Opcode::Softmax,    Opcode::LogSoftmax, Opcode::LayerNorm,
                                  Opcode::GroupNorm,  Opcode::RmsNorm,    Opcode::Exp,
                                  Opcode::Log,        Opcode::Pow,        Opcode::Rsqrt,
                                  Opcode::Reciprocal, Opcode::Softplus,   Opcode::ReduceSum,
                                  Opcode::ReduceProd, Opcode::Cumsum,     Opcode::ReduceNorm};

/// A vector of parameters is a bias or a scale, which takes the type of the operator that it
/// belongs to.
bool widens_result(const Tensor& input) {
  return input.type == DataType::Float32 &&
         (input.kind != TensorKind::Parameter || input.shape.size() > 1);
}

/// A 1x1 convolution without a stride is a matmul, which 16-bit tensor cores take in either layout.
bool needs_channels_last(const Graph& graph, const Operator& op, const MxuSpec& mxu) {
  if (op.kind() != OpKind::Convolution || is_depthwise(graph, op)) {
    return false;
  }
  const DataType type = mxu.multiplied_type(graph.tensor(op.inputs[0]).type);
  const bool is_matmul = std::ranges::all_of(op.windows(), [](const Window& window) {
    return window.size * window.stride * window.input_dilation == 1;
  });
  return !mxu.leaves_to_vector(type) && !(is_matmul && element_bits(type) <= 16);
}

}  // namespace

void autocast(Graph& graph, std::optional<Precision> precision) {
  if (!precision || !is_mixed(precision)) {
    return;
  }
  const DataType narrow = compute_type(*precision);
  const auto widen = [narrow](Tensor& tensor) {
    if (tensor.type == narrow && !tensor.is_cache && tensor.replaces < 0) {
      tensor.type = DataType::Float32;
    }
  };
  for (Tensor& tensor : graph.tensors) {
    if (tensor.kind == TensorKind::Input) {
      widen(tensor);
    }
  }
  for (Operator& op : std::exchange(graph.operators, {})) {
    const auto is_wide = [&](TensorId id) { return widens_result(graph.tensor(id)); };
    if (op.runs_on_arrays() || op.kind() == OpKind::Attention) {
      for (TensorId& id : op.inputs) {
        if (Tensor cast = graph.tensor(id); is_wide(id) && cast.kind != TensorKind::Parameter) {
          cast.type = narrow;
          id = GraphEditor(graph, op.phase).add(op.name + "/cast", Opcode::Convert, {id}, cast);
          graph.operators.back().block = op.block;
        }
      }
    } else if (std::ranges::count(kWideOpcodes, op.opcode) > 0 ||
               (op.opcode != Opcode::Convert && std::ranges::any_of(op.inputs, is_wide))) {
      widen(graph.tensor(op.result()));
    }
    graph.operators.push_back(std::move(op));
  }
}

void transpose_images(Graph& graph, const ChipConfig& chip, std::optional<Precision> precision) {
  if (!keeps_channels_first(chip.compiler, precision)) {
    return;
  }
  for (Operator& op : std::exchange(graph.operators, {})) {
    if (!needs_channels_last(graph, op, chip.hardware.mxu)) {
      graph.operators.push_back(std::move(op));
      continue;
    }
    GraphEditor editor(graph, op.phase);
    const bool of_filter = op.as<ConvolutionAttrs>().form == ConvolutionForm::FilterGradient;
    for (TensorId& id : std::span(op.inputs).first(of_filter ? 2 : 1)) {
      id = editor.add(op.name + "/to_nhwc", Opcode::Copy, {id}, editor.tensor(id));
    }
    if (of_filter) {
      graph.operators.push_back(std::move(op));
      continue;
    }
    Operator back{.name = op.name + "/to_nchw",
                  .attributes = MovementAttrs{},
                  .results = op.results,
                  .phase = op.phase};
    back.inputs = {editor.add(std::move(op), editor.tensor(back.result()))};
    graph.operators.push_back(std::move(back));
  }
}

// The optimizer updates all tensors in a few calls. One node of the backward pass gives the
// gradients of both an operator's input and its weights.
bool is_dispatched(const Graph& graph, const Operator& op) {
  const auto* reduction = std::get_if<ReductionAttrs>(&op.attributes);
  const bool is_statistic = (reduction != nullptr && reduction->statistic) ||
                            op.opcode == Opcode::Moments || op.opcode == Opcode::ReduceDot;
  return op.phase != Phase::Update && !is_statistic && op.opcode != Opcode::Copy &&
         graph.tensor(op.result()).kind != TensorKind::Gradient;
}

}  // namespace tpusim
