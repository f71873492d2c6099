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

class Matcher {
 public:
  explicit Matcher(const Graph& graph) : graph_(graph), users_(graph) {}

  /// The tensor's producer if it has `opcode`, looking through any reshapes and conversions;
  /// otherwise null.
  [[nodiscard]] const Operator* source(TensorId id, Opcode opcode) const {
    for (std::optional<size_t> index = users_.producer(id); index;) {
      const Operator& op = graph_.operators[*index];
      if (op.opcode == opcode) {
        return &op;
      }
      index = op.opcode == Opcode::Reshape || op.opcode == Opcode::Convert
                  ? users_.producer(op.inputs[0])
                  : std::nullopt;
    }
    return nullptr;
  }

  /// Matches 1 / (1 + exp(-x)), and returns the negation.
  [[nodiscard]] const Operator* sigmoid(const Operator& divide) const {
    const auto is_scalar = [&](TensorId id) { return graph_.tensor(id).shape.empty(); };
    const Operator* sum =
        is_scalar(divide.inputs[0]) ? source(divide.inputs[1], Opcode::Add) : nullptr;
    if (sum == nullptr || std::ranges::none_of(sum->inputs, is_scalar)) {
      return nullptr;
    }
    const Operator* exp = source(sum->inputs[is_scalar(sum->inputs[0]) ? 1 : 0], Opcode::Exp);
    return exp == nullptr ? nullptr : source(exp->inputs[0], Opcode::Neg);
  }

  /// Matches exp(x - m) / sum(exp(x - m)), unless a backward pass also reads the exponentials.
  /// Returns the subtraction and the sum.
  [[nodiscard]] std::pair<const Operator*, const Operator*> softmax(const Operator& divide) const {
    const Operator* exp = source(divide.inputs[0], Opcode::Exp);
    const Operator* sum = source(divide.inputs[1], Opcode::ReduceSum);
    if (exp == nullptr || sum == nullptr || sum->inputs[0] != exp->result() ||
        users_.of(exp->result()).size() != 2) {
      return {};
    }
    return {source(exp->inputs[0], Opcode::Sub), sum};
  }

 private:
  const Graph& graph_;
  Users users_;
};

}  // namespace

void recognise_functions(Graph& graph) {
  const Matcher match(graph);
  for (Operator& op : graph.operators) {
    const auto has_shape = [&](const Operator* first) {
      return first != nullptr &&
             graph.tensor(first->inputs[0]).shape == graph.tensor(op.result()).shape;
    };
    if (op.opcode != Opcode::Div) {
      continue;
    }
    if (const Operator* negation = match.sigmoid(op); has_shape(negation)) {
      op = {op.name, Opcode::Sigmoid, ElementwiseAttrs{}, negation->inputs, op.results};
    } else if (const auto [shift, sum] = match.softmax(op);
               has_shape(shift) &&
               graph.tensor(sum->inputs[0]).shape == graph.tensor(op.result()).shape) {
      op = {op.name,
            Opcode::Softmax,
            NormalizationAttrs{sum->as<ReductionAttrs>().axes},
            {shift->inputs[0]},
            op.results};
    }
  }
}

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
