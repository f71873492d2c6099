#include "sim/compiler/training/checkpoint.h"

#include <algorithm>
#include <utility>
#include "sim/graph/editor.h"
#include "sim/support/error.h"

namespace tpusim {

namespace {

/// Assigns to a repeated block the operators that earlier passes inserted between two of the
/// block's operators.
void extend_blocks(Graph& graph) {
  auto previous = graph.operators.end();
  for (auto op = graph.operators.begin();
       op != graph.operators.end() && op->phase != Phase::Backward; ++op) {
    if (op->block >= 0) {
      if (previous != graph.operators.end() && previous->block == op->block) {
        std::for_each(previous, op, [&](Operator& between) { between.block = op->block; });
      }
      previous = op;
    }
  }
}

class Checkpointer {
 public:
  Checkpointer(Graph& graph, Checkpoint policy)
      : graph_(graph),
        users_(graph),
        all_(std::exchange(graph.operators, {})),
        saved_(graph.tensors.size(), true),
        copies_(graph.tensors.size(), -1) {
    for (const Operator& op : all_) {
      if (op.phase == Phase::Forward) {
        choose_saved(op, policy);
      }
    }
  }

  void run() {
    for (Operator op : all_) {
      for (size_t i = 0; op.phase == Phase::Backward && i < op.inputs.size(); ++i) {
        op.inputs[i] = at_hand(op.inputs[i]);
      }
      graph_.operators.push_back(std::move(op));
    }
  }

 private:
  [[nodiscard]] bool is_weights(TensorId id) const {
    const std::optional<size_t> cast = users_.producer(id);
    return cast ? all_[*cast].opcode == Opcode::Convert && is_weights(all_[*cast].inputs[0])
                : graph_.tensor(id).kind == TensorKind::Parameter;
  }

  void choose_saved(const Operator& op, Checkpoint policy) {
    const bool has_weights =
        op.runs_on_arrays() && (is_weights(op.inputs[0]) || is_weights(op.inputs[1]));
    // A sharded matmul ends with the collective that adds up the devices' partial sums.
    const bool ends_product =
        (op.opcode == Opcode::AllReduce || op.opcode == Opcode::ReduceScatter) &&
        saved_[op.inputs[0]];
    for (const TensorId id : op.results) {
      saved_[id] = op.block < 0 || (policy == Checkpoint::Minimal && (has_weights || ends_product));
    }
    const auto is_scores = [&](TensorId id) { return graph_.tensor(id).is_scores; };
    const bool attends = op.kind() == OpKind::Attention ||
                         (op.runs_on_arrays() &&
                          (is_scores(op.result()) || std::ranges::any_of(op.inputs, is_scores)));
    for (const TensorId id : op.inputs) {
      const std::optional<size_t> producer = users_.producer(id);
      if ((producer && all_[*producer].block != op.block && !is_weights(id)) ||
          (policy == Checkpoint::Qkv && attends && !is_scores(id))) {
        saved_[id] = true;
      }
    }
  }

  TensorId at_hand(TensorId wanted) {
    const auto is_ready = [&](TensorId id) { return saved_[id] || copies_[id] >= 0; };
    const auto current = [&](TensorId id) { return saved_[id] ? id : copies_[id]; };
    for (std::vector<TensorId> waiting{wanted}; !is_ready(wanted);) {
      const size_t index = users_.producer(waiting.back()).value_or(0);
      Operator op = all_[index];
      if (const auto missing = std::ranges::find_if_not(op.inputs, is_ready);
          missing != op.inputs.end()) {
        waiting.push_back(*missing);
        continue;
      }
      waiting.pop_back();
      std::ranges::transform(op.inputs, op.inputs.begin(), current);
      // Only the backward pass reads an operator's results after the first, so only the recomputed
      // copy produces them.
      graph_.operators[index].results.resize(1);
      std::ranges::for_each(op.results, [&](TensorId id) { copies_[id] = id; });
      const TensorId copy =
          GraphEditor(graph_, Phase::Backward).add_tensor(graph_.tensor(op.result()));
      copies_[std::exchange(op.results[0], copy)] = copy;
      op.phase = Phase::Backward;
      op.is_recomputed = true;
      graph_.operators.push_back(std::move(op));
    }
    return current(wanted);
  }

  Graph& graph_;
  Users users_;
  std::vector<Operator> all_;
  // Indexed by tensor.
  std::vector<bool> saved_;
  std::vector<TensorId> copies_;
};

}  // namespace

bool has_repeated_blocks(const Graph& graph) {
  return std::ranges::any_of(graph.operators, [](const Operator& op) { return op.block >= 0; });
}

void apply_checkpoint(Graph& graph, Checkpoint policy) {
  if (policy == Checkpoint::None) {
    return;
  }
  require(has_repeated_blocks(graph),
          "--checkpoint: {} has no block of layers that repeats; leave "
          "it out, and activations are recomputed as needed",
          graph.name);
  extend_blocks(graph);
  Checkpointer(graph, policy).run();
}

}  // namespace tpusim
