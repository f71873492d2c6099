// LSTM, GRU and RNN, unrolled over time. A step's tensors are [1, batch, features].
#include <algorithm>

#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

constexpr int64_t kMaxSteps = 16384;

enum Port : uint8_t {
  StepsInput,
  WeightsInput,
  RecurrenceInput,
  BiasesInput,
  LengthsInput,
  HiddenInput,
  CellInput,
  PeepholesInput
};

/// One direction of a layer.
struct Cell {
  NodeContext& context;
  int64_t width;
  /// A GRU that applies its reset gate before the matmul has separate weights for its candidate
  /// state.
  TensorId recurrence = kAbsent;
  TensorId candidate_recurrence = kAbsent;
  Ids peepholes;
  TensorId hidden = kAbsent;
  TensorId memory = kAbsent;
  std::vector<Opcode> activations;

  TensorId project(TensorId x, TensorId weights) {
    const bool in_integers = context.type(weights) == DataType::Int8;
    const Ids operands = in_integers ? context.apply("DynamicQuantizeLinear", {x}) : Ids{x};
    const TensorId out = context.draft.builder.einsum(context.name("matmul"), operands[0], weights,
                                                      {"tbi", "dgi", "tbg"});
    Hints& hints = context.draft.hints;
    (weights == recurrence || weights == candidate_recurrence ? hints.recurrent_steps
                                                              : hints.recurrent_inputs)
        .insert(out);
    return in_integers ? context.map(Opcode::Dequantize,
                                     {context.retype(out, DataType::Int32), operands[1]})
                       : out;
  }
  TensorId gates(TensorId x, int64_t count = 1) { return context.part(x, 2, count * width); }
  TensorId add(TensorId a, TensorId b) { return context.map(Opcode::Add, {a, b}); }
  TensorId mul(TensorId a, TensorId b) { return context.map(Opcode::Mul, {a, b}); }
  /// Applies activation number `index`. The ONNX specification calls the activations f, g and h,
  /// and lists them in that order.
  TensorId activate(size_t index, TensorId x) { return context.map(activations[index], {x}); }
};

void rnn_step(Cell& cell, TensorId input) {
  cell.hidden = cell.activate(0, cell.add(input, cell.project(cell.hidden, cell.recurrence)));
}

void lstm_step(Cell& cell, TensorId input) {
  const TensorId sums = cell.add(input, cell.project(cell.hidden, cell.recurrence));
  const auto gate = [&](size_t which) {
    const TensorId sum = cell.gates(sums);
    return cell.activate(0, cell.peepholes.empty()
                                ? sum
                                : cell.add(sum, cell.mul(cell.memory, cell.peepholes[which])));
  };
  const TensorId kept = cell.mul(gate(0), cell.memory);
  const TensorId candidate = cell.activate(1, cell.gates(sums));
  cell.memory = cell.add(kept, cell.mul(gate(1), candidate));
  const TensorId squashed = cell.activate(2, cell.memory);
  cell.hidden = cell.mul(gate(2), squashed);
}

void gru_step(Cell& cell, TensorId input) {
  const TensorId recurrent = cell.project(cell.hidden, cell.recurrence);
  const TensorId from_input = cell.gates(input, 2);
  const TensorId both = cell.activate(0, cell.add(from_input, cell.gates(recurrent, 2)));
  const TensorId reset = cell.gates(both);
  const TensorId past = cell.candidate_recurrence == kAbsent
                            ? cell.mul(reset, cell.gates(recurrent))
                            : cell.project(cell.mul(reset, cell.hidden), cell.candidate_recurrence);
  const TensorId candidate = cell.activate(1, cell.add(cell.gates(input), past));
  const TensorId change = cell.context.map(Opcode::Sub, {cell.hidden, candidate});
  cell.hidden = cell.add(candidate, cell.mul(cell.gates(both), change));
}

/// Swaps between [batch, time, ...] and [time, batch, ...] if the node has the batch first.
TensorId swap_layout(NodeContext& context, TensorId x) {
  return context.integer("layout", 0) != 0 ? context.transpose(x, {1, 0, 2}) : x;
}

/// One direction's slice of an input, cut into `count` equal parts.
Ids shares(NodeContext& context, Port port, int64_t count, int64_t size) {
  Ids parts;
  if (context.has(port)) {
    const Shape shape = context.in_shape(port);
    require(shape.size() == 2 && shape[1] == count * size,
            "input {} is {}; it must be [directions, {}]", port + 1, format_shape(shape),
            count * size);
    const TensorId own = context.part(context.in(port), 0, 1);
    while (std::ssize(parts) < count) {
      parts.push_back(context.part(own, 1, size));
    }
  }
  return parts;
}

Cell start_cell(NodeContext& context, int64_t batch) {
  Cell cell{context, context.in_shape(RecurrenceInput)[2],
            context.part(context.in(RecurrenceInput), 0, 1)};
  if (context.node.type == "GRU" && context.integer("linear_before_reset", 0) == 0) {
    cell.candidate_recurrence = context.part(cell.recurrence, 1, cell.width);
    cell.recurrence = context.part(cell.recurrence, 1, 2 * cell.width);
  }
  cell.peepholes = shares(context, PeepholesInput, 3, cell.width);
  const auto state = [&](Port port) {
    if (!context.has(port)) {
      return context.constant({1, batch, cell.width}, context.type(context.in(StepsInput)));
    }
    require(context.in_shape(port).size() == 3,
            "an initial state must be [directions, batch, features]");
    return context.part(swap_layout(context, context.in(port)), 0, 1);
  };
  cell.hidden = state(HiddenInput);
  cell.memory = state(CellInput);
  return cell;
}

/// One direction's activations. An activation that has no rule of its own, such as Affine, is
/// costed as the default activation for that position.
std::vector<Opcode> activations_of(const NodeContext& context, std::vector<Opcode> usual,
                                   size_t direction) {
  const Attribute* names = context.attribute("activations");
  for (size_t index = direction * usual.size(); Opcode & opcode : usual) {
    const Rule* rule = names != nullptr && index < names->texts.size()
                           ? find_rule(names->texts[index++])
                           : nullptr;
    if (rule != nullptr && info(rule->opcode).kind == OpKind::Elementwise) {
      opcode = rule->opcode;
    }
  }
  return usual;
}

Ids unroll(NodeContext& context, int64_t gate_count, const std::vector<Opcode>& activations,
           void (*step)(Cell&, TensorId)) {
  const int64_t directions = context.text("direction", "forward") == "bidirectional" ? 2 : 1;
  const Shape recurrence = context.in_shape(RecurrenceInput);
  require(context.in_shape(StepsInput).size() == 3 && context.in_shape(WeightsInput).size() == 3 &&
              recurrence.size() == 3 && recurrence[0] == directions &&
              recurrence[1] == gate_count * recurrence[2] &&
              context.in_shape(WeightsInput)[0] == directions &&
              context.in_shape(WeightsInput)[1] == recurrence[1],
          "it needs an input of [time, batch, features] and weights of [{}, {} x hidden, features]",
          directions, gate_count);
  const TensorId x = swap_layout(context, context.in(StepsInput));
  const Shape shape = context.shape(x);
  require(shape[0] > 0 && shape[0] <= kMaxSteps, "it has {} steps; 1 to {} are unrolled", shape[0],
          kMaxSteps);
  const std::string layer = context.layer;
  Ids sequences;
  Ids hiddens;
  Ids memories;
  for (int64_t direction = 0; direction < directions; ++direction) {
    const std::string prefix = context.layer = direction == 0 ? layer : layer + "/reverse";
    Cell cell = start_cell(context, shape[1]);
    cell.activations = activations_of(context, activations, static_cast<size_t>(direction));
    // The input projections do not depend on the state, so all time steps are projected at once.
    TensorId inputs = cell.project(x, context.part(context.in(WeightsInput), 0, 1));
    for (const TensorId bias : shares(context, BiasesInput, 2, recurrence[1])) {
      inputs = cell.add(inputs, bias);
    }
    Ids steps;
    for (int64_t time = 0; time < shape[0]; ++time) {
      context.layer = fmt::format("{}/step{}", prefix, time);
      step(cell, context.part(inputs, 0, 1));
      steps.push_back(cell.hidden);
    }
    context.layer = prefix;
    sequences.push_back(context.concat(steps, 0));
    hiddens.push_back(cell.hidden);
    memories.push_back(cell.memory);
  }
  context.layer = layer;
  const TensorId all =
      context.reshape(context.concat(sequences, 2), {shape[0], shape[1], directions, -1});
  const Integers order =
      context.integer("layout", 0) != 0 ? Integers{1, 0, 2, 3} : Integers{0, 2, 1, 3};
  return {context.transpose(all, order), swap_layout(context, context.concat(hiddens, 0)),
          swap_layout(context, context.concat(memories, 0))};
}

}  // namespace

Rules recurrent_rules() {
  using enum Opcode;
  return {{"RNN", [](NodeContext& context) { return unroll(context, 1, {Tanh}, rnn_step); }},
          {"GRU",
           [](NodeContext& context) {
             return unroll(context, 3, {Sigmoid, Tanh}, gru_step);
           }},
          {"LSTM", [](NodeContext& context) {
             return unroll(context, 4, {Sigmoid, Tanh, Tanh}, lstm_step);
           }}};
}

}  // namespace tpusim::onnx
