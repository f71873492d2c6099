#include "sim/graph/graph.h"

#include <algorithm>

#include "sim/graph/shapes.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

bool attributes_suit_opcode(const Operator& op) {
  const OpKind own = info(op.opcode).kind;
  if (own == OpKind::Normalization && op.kind() == OpKind::Reduction) {
    return op.as<ReductionAttrs>().statistic.value_or(SIZE_MAX) < statistics_of(op).size();
  }
  const bool may_be_elementwise =
      own == OpKind::Normalization || (own == OpKind::Reduction && op.is_gradient);
  return op.kind() == own || (op.kind() == OpKind::Elementwise && may_be_elementwise);
}

/// Operators that the compiler makes read whatever inputs they need, so no shape rule covers them.
bool has_shape_rule(const Operator& op) {
  return op.phase == Phase::Forward && op.kind() == info(op.opcode).kind &&
         op.opcode <= workload_opcodes().back().opcode;
}

void verify(const Graph& graph, const Users& users, size_t index) {
  const Operator& op = graph.operators[index];
  require(!op.inputs.empty() && !op.results.empty(), "it needs an input and a result");
  require(attributes_suit_opcode(op), "its attributes are of another kind than its opcode");
  for (const TensorId id : op.inputs) {
    require(users.producer(id) ? *users.producer(id) < index
                               : graph.tensor(id).kind != TensorKind::Activation,
            "it reads '{}', which has no value yet", graph.tensor(id).name);
  }
  for (const TensorId id : op.results) {
    const Tensor& result = graph.tensor(id);
    require(users.producer(id) == index, "a later operator writes '{}' again", result.name);
    require(result.replaces < 0 || graph.tensor(result.replaces).bytes() == result.bytes(),
            "'{}' does not fit the place of the tensor that it replaces", result.name);
  }
  if (has_shape_rule(op)) {
    check_operator(graph, op);
  }
}

}  // namespace

void verify(const Graph& graph) {
  const Users users(graph);
  for (size_t index = 0; index < graph.operators.size(); ++index) {
    try {
      verify(graph, users, index);
    } catch (const InputError& error) {
      throw std::logic_error(
          fmt::format("operator '{}': {}", graph.operators[index].name, error.what()));
    }
  }
}

}  // namespace tpusim
