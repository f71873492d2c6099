// ONNX has no grouped matmul, so a mixture of experts is exported as a gather of each row's weights
// and a product for each row. A runtime sorts the rows by expert instead.
#include <algorithm>
#include <set>

#include "sim/graph/recognition/recognition.h"
#include "sim/graph/recognition/rewrite.h"
#include "sim/graph/routing.h"

namespace tpusim {
namespace {

/// The gather of one matrix of stored weights for each row, if that is what gives the tensor.
const Operator* gather_of_matrices(const Graph& graph, const Users& users, TensorId id) {
  const std::optional<size_t> index = users.producer(id);
  if (!index || users.of(id).size() != 1 || graph.operators[*index].kind() != OpKind::Gather) {
    return nullptr;
  }
  const Tensor& table = graph.tensor(graph.operators[*index].inputs[0]);
  const Shape& shape = graph.tensor(id).shape;
  const bool takes_matrices =
      table.shape.size() == 3 && shape.size() >= 3 &&
      std::equal(table.shape.begin() + 1, table.shape.end(), shape.end() - 2);
  return table.kind == TensorKind::Parameter && takes_matrices ? &graph.operators[*index] : nullptr;
}

/// Counts the parameters of the experts that a token does not use. A token has one row for each
/// expert that it picks, and one row in the nearest product before, which is the router's.
void count_idle_parameters(Graph& graph) {
  int64_t tokens = 1;
  std::set<TensorId> seen;
  for (const Operator& op : graph.operators) {
    const auto* labels = std::get_if<MatmulLabels>(&op.attributes);
    if (labels == nullptr || op.phase != Phase::Forward) {
      continue;
    }
    const Shape& result = graph.tensor(op.result()).shape;
    const int64_t rows = result.empty() ? 1 : element_count(result) / result.back();
    const Tensor& weights = graph.tensor(op.inputs[1]);
    if (labels->expert_rows.empty()) {
      tokens = rows;
    } else if (weights.kind == TensorKind::Parameter && rows % tokens == 0 &&
               seen.insert(op.inputs[1]).second) {
      const int64_t count = weights.shape[0];
      graph.idle_parameters +=
          element_count(weights.shape) / count * std::max<int64_t>(0, count - rows / tokens);
    }
  }
}

}  // namespace

void recognise_experts(Graph& graph) {
  const Users users(graph);
  Rewrite rewrite(graph);
  for (size_t index = 0; index < graph.operators.size(); ++index) {
    const Operator& op = graph.operators[index];
    for (size_t side = 0; side < 2 && op.kind() == OpKind::Matmul && op.phase == Phase::Forward;
         ++side) {
      const Operator* gather = gather_of_matrices(graph, users, op.inputs[side]);
      if (gather == nullptr) {
        continue;
      }
      const Shape table = graph.tensor(gather->inputs[0]).shape;
      const int64_t rows = element_count(graph.tensor(op.inputs[side]).shape) / table[1] / table[2];
      const auto& labels = op.as<MatmulLabels>();
      const bool sums_last =
          labels.out.find((side == 0 ? labels.lhs : labels.rhs).back()) == std::string::npos;
      const int64_t depth = table[sums_last ? 2 : 1];
      const int64_t features = table[sums_last ? 1 : 2];
      const TensorId data = op.inputs[1 - side];
      if (element_count(graph.tensor(data).shape) != rows * depth ||
          element_count(graph.tensor(op.result()).shape) != rows * features) {
        continue;
      }
      Operator grouped = op;
      grouped.attributes =
          MatmulLabels{"rk", sums_last ? "enk" : "ekn", "rn", route(rows, table[0], 1, /*seed=*/0)};
      grouped.inputs = {rewrite.add({op.name + "/rows", Opcode::Reshape, MovementAttrs{}, {data}},
                                    {rows, depth}, graph.tensor(data).type),
                        gather->inputs[0]};
      rewrite
          .replace(
              index, Opcode::Reshape, MovementAttrs{},
              {rewrite.add(std::move(grouped), {rows, features}, graph.tensor(op.result()).type)})
          .name += "/tokens";
      break;
    }
  }
  rewrite.apply();
  if (graph.idle_parameters == 0) {
    count_idle_parameters(graph);
  }
}

}  // namespace tpusim
