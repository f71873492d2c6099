#include "sim/compiler/partition/own_optimizer.h"

#include <algorithm>
#include "sim/compiler/partition/partition.h"

namespace tpusim {

bool could_be_in_optimizer(const Graph& graph, const Operator& op) {
  return op.kind() == OpKind::Elementwise || op.kind() == OpKind::Movement ||
         (op.kind() == OpKind::Reduction && element_count(graph.tensor(op.result()).shape) == 1);
}

std::vector<bool> find_model_operands(const Graph& graph) {
  return leads_to(graph, [&](const Operator& op) { return !could_be_in_optimizer(graph, op); });
}

// The search starts at the matrices. It spreads through the optimizer's operators in both
// directions, but not through scalars, which the updates of all weights share.
std::vector<bool> find_matrix_updates(const Graph& graph) {
  const auto elements = [&](TensorId id) { return element_count(graph.tensor(id).shape); };
  std::vector<TensorId> open;
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (is_worth_sharding(graph.tensor(id))) {
      open.push_back(id);
    }
  }
  const Users users(graph);
  const std::vector<bool> feeds_model = find_model_operands(graph);
  std::vector<bool> in_update(graph.operators.size());
  const auto visit = [&](size_t index) {
    const Operator& op = graph.operators[index];
    if (!in_update[index] && could_be_in_optimizer(graph, op) && !feeds_model[op.result()]) {
      in_update[index] = true;
      open.insert(open.end(), op.inputs.begin(), op.inputs.end());
      open.push_back(op.result());
    }
  };
  for (std::vector<bool> is_seen(graph.tensors.size()); !open.empty();) {
    const TensorId id = open.back();
    open.pop_back();
    if (elements(id) > 1 && !is_seen[id]) {
      is_seen[id] = true;
      std::ranges::for_each(users.of(id), visit);
      if (const std::optional<size_t> producer = users.producer(id)) {
        visit(*producer);
      }
    }
  }
  return in_update;
}

}  // namespace tpusim
