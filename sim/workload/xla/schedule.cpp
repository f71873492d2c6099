#include <algorithm>
#include <map>
#include <utility>

#include "sim/support/error.h"
#include "sim/workload/xla/passes.h"

namespace tpusim::xla {
namespace {

/// Lists operators in depth-first order, each after its inputs.
class DepthFirstOrder {
 public:
  DepthFirstOrder(const Graph& graph, const Users& users)
      : graph_(graph), users_(users), seen_(graph.operators.size()) {}

  void reach(TensorId id) {
    std::vector<std::pair<size_t, size_t>> open;
    const auto enter = [&](TensorId tensor) {
      if (const std::optional<size_t> index = users_.producer(tensor); index && !seen_[*index]) {
        seen_[*index] = true;
        open.emplace_back(*index, 0);
      }
    };
    for (enter(id); !open.empty();) {
      const auto [index, next] = open.back();
      if (const std::vector<TensorId>& inputs = graph_.operators[index].inputs;
          next < inputs.size()) {
        ++open.back().second;
        enter(inputs[next]);
      } else {
        order.push_back(index);
        open.pop_back();
      }
    }
  }

  [[nodiscard]] bool has_reached(TensorId id) const {
    const std::optional<size_t> index = users_.producer(id);
    return index && seen_[*index];
  }

  std::vector<size_t> order;

 private:
  const Graph& graph_;
  const Users& users_;
  std::vector<bool> seen_;
};

}  // namespace

void schedule(Emitted& program, const std::vector<TensorId>& results) {
  Graph& graph = program.graph;
  const Users users(graph);
  DepthFirstOrder needed(graph, users);
  for (const auto* ends : {&results, &std::as_const(program.side_effects)}) {
    for (const TensorId id : *ends) {
      graph.tensor(id).is_output = users.producer(id).has_value();
      needed.reach(id);
    }
  }
  for (const auto& [before, last] : program.last_two) {
    if (needed.has_reached(before)) {
      needed.reach(last);
    }
  }
  std::vector<TensorId> heavy;
  for (const size_t index : needed.order) {
    const Operator& op = graph.operators[index];
    // An addition of products, such as of a weight's gradients, is scheduled early so that each
    // product is freed as soon as it is computed.
    const bool accumulates =
        op.opcode == Opcode::Add && std::ranges::any_of(op.inputs, [&](TensorId id) {
          const std::optional<size_t> producer = users.producer(id);
          return producer && graph.operators[*producer].runs_on_arrays();
        });
    if (is_heavy(op) || accumulates || program.carried.contains(op.result())) {
      heavy.push_back(op.result());
    }
  }
  std::ranges::stable_sort(heavy, {}, [&](TensorId id) { return program.levels[id]; });
  heavy.insert(heavy.end(), results.begin(), results.end());
  DepthFirstOrder walk(graph, users);
  for (const TensorId id : heavy) {
    walk.reach(id);
  }
  require(!walk.order.empty(),
          "there is nothing to run; every result is a constant or an argument");
  std::vector<Operator> ordered;
  ordered.reserve(walk.order.size());
  for (const size_t index : walk.order) {
    ordered.push_back(std::move(graph.operators[index]));
  }
  graph.operators = std::move(ordered);
}

void tidy(Graph& graph) {
  std::vector<bool> is_gone(graph.tensors.size());
  std::vector<bool> is_replaced(graph.tensors.size());
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.replaces >= 0) {
      is_replaced[tensor.replaces] = true;
    }
  }
  const Users before(graph);
  std::erase_if(graph.operators, [&](const Operator& op) {
    const TensorId from = op.inputs[0];
    Tensor& result = graph.tensor(op.result());
    if ((op.opcode != Opcode::Transpose && op.opcode != Opcode::Reshape) || result.is_output ||
        result.layout || graph.tensor(from).kind == TensorKind::Activation ||
        graph.tensor(from).layout || before.of(from).size() > 1 || is_replaced[from]) {
      return false;
    }
    const Shape shape = result.shape;
    result = graph.tensor(from);
    result.shape = shape;
    is_gone[from] = true;
    return true;
  });

  std::map<std::string, int> uses;
  for (Operator& op : graph.operators) {
    if (const int use = ++uses[op.name]; use > 1) {
      op.name += fmt::format("_{}", use);
    }
    graph.tensor(op.result()).name = op.name;
  }
  const Users users(graph);
  std::vector<TensorId> unused;
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const TensorKind kind = graph.tensor(id).kind;
    if (is_gone[id] || (users.of(id).empty() && !users.producer(id) && !is_replaced[id] &&
                        (kind == TensorKind::Constant || kind == TensorKind::Activation))) {
      unused.push_back(id);
    }
  }
  erase_tensors(graph, unused);
}

}  // namespace tpusim::xla
