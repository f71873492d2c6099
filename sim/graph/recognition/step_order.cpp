// A program leaves the order of its operators open, but the order decides what is fused. In the
// compiler's own steps a layer's weight gradient comes just before its input's gradient, and the
// optimizer comes last.
#include <algorithm>
#include <utility>

#include "sim/graph/recognition/recognition.h"
#include "sim/graph/recognition/rewrite.h"

namespace tpusim {
namespace {

/// For each tensor, whether a matmul, a convolution or a collective depends on it.
std::vector<bool> find_needed(const Graph& graph) {
  return leads_to(graph, [](const Operator& op) {
    return op.runs_on_arrays() || op.kind() == OpKind::Attention || op.kind() == OpKind::Collective;
  });
}

/// Gives the phase Update to what depends on the optimizer's state, and to the scaling and squaring
/// of a gradient for it.
void gather_update(Graph& graph, const Users& users, const std::vector<bool>& is_needed) {
  std::vector<bool> has_state(graph.tensors.size());
  for (Operator& op : graph.operators) {
    has_state[op.result()] =
        !is_needed[op.result()] && !op.runs_on_arrays() && op.kind() != OpKind::Collective &&
        std::ranges::any_of(op.inputs, [&](TensorId id) {
          return has_state[id] || graph.tensor(id).kind == TensorKind::OptimizerState;
        });
    op.phase = has_state[op.result()] ? Phase::Update : op.phase;
  }
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    const std::span readers = users.of(op->result());
    const bool scales =
        op->opcode == Opcode::Square ||
        (op->opcode == Opcode::Mul && std::ranges::any_of(op->inputs, [&](TensorId id) {
           return graph.tensor(id).shape.empty();
         }));
    if (scales && !readers.empty() && std::ranges::all_of(readers, [&](size_t index) {
          return graph.operators[index].phase == Phase::Update;
        })) {
      op->phase = Phase::Update;
    }
  }
}

}  // namespace

void order_step(Graph& graph) {
  if (!graph.is_training_step()) {
    return;
  }
  const Users users(graph);
  const std::vector<bool> is_needed = find_needed(graph);
  gather_update(graph, users, is_needed);
  std::vector<Operator> all = std::exchange(graph.operators, {});
  // An operator stands at an odd place, or at the even place before another.
  std::vector<std::pair<size_t, size_t>> places;
  for (size_t index = 0; index < all.size(); ++index) {
    const Operator& op = all[index];
    size_t place =
        2 * (op.phase == Phase::Update && !is_needed[op.result()] ? all.size() : index) + 1;
    if (op.phase == Phase::Backward && op.runs_on_arrays() && !is_needed[op.result()] &&
        graph.tensor(op.result()).replaces < 0) {
      const TensorId gradient =
          std::ranges::max(op.inputs, {}, [&](TensorId id) { return users.producer(id); });
      for (const size_t reader : users.of(gradient)) {
        const Operator& other = all[reader];
        if (other.phase == Phase::Backward && other.runs_on_arrays() && !other.is_recomputed &&
            is_needed[other.result()]) {
          place = std::min(place, 2 * reader);
        }
      }
    }
    places.emplace_back(place, index);
  }
  std::ranges::sort(places);
  for (const auto& [place, index] : places) {
    graph.operators.push_back(std::move(all[index]));
  }
  sort_operators(graph);
}

}  // namespace tpusim
