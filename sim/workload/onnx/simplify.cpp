#include <algorithm>
#include <utility>

#include "models/base/integer.h"
#include "sim/support/error.h"
#include "sim/workload/onnx/passes.h"

namespace tpusim::onnx {
namespace {

bool reads_only(const Graph& graph, const Operator& op, TensorKind kind) {
  return std::ranges::all_of(op.inputs, [&](TensorId id) { return graph.tensor(id).kind == kind; });
}

/// Drops the operators whose results are stored with the model, or that no output needs.
void drop_dead_operators(Graph& graph) {
  std::vector<bool> is_read(graph.tensors.size());
  std::vector<Operator> kept;
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    const Tensor& out = graph.tensor(op->result());
    if (out.kind == TensorKind::Activation && (out.is_output || is_read[op->result()])) {
      for (const TensorId id : op->inputs) {
        is_read[id] = true;
      }
      kept.push_back(std::move(*op));
    }
  }
  graph.operators.assign(std::make_move_iterator(kept.rbegin()),
                         std::make_move_iterator(kept.rend()));
}

void fold_constants(Graph& graph) {
  for (const Operator& op : graph.operators) {
    if (reads_only(graph, op, TensorKind::Constant)) {
      graph.tensor(op.result()).kind = TensorKind::Constant;
    }
  }
}

/// Folds the transpose of a weight into the matmul's labels, so that a tied weight stays one
/// tensor.
void absorb_transposes(Graph& graph) {
  std::map<TensorId, const Operator*> transposes;
  for (Operator& op : graph.operators) {
    if (op.opcode == Opcode::Transpose && reads_only(graph, op, TensorKind::Parameter)) {
      transposes[op.result()] = &op;
    }
    for (size_t side = 0; op.kind() == OpKind::Matmul && side < 2; ++side) {
      if (const auto found = transposes.find(op.inputs[side]); found != transposes.end()) {
        auto& labels = std::get<MatmulLabels>(op.attributes);
        std::string& letters = side == 0 ? labels.lhs : labels.rhs;
        const std::string transposed = letters;
        for (size_t dim = 0; dim < letters.size(); ++dim) {
          letters[found->second->axes()[dim]] = transposed[dim];
        }
        op.inputs[side] = found->second->inputs[0];
      }
    }
  }
}

/// Folds rearrangements, slices and casts of weights into the stored weights, where that keeps the
/// number of parameters. Returns whether anything was folded.
bool fold_weights(Graph& graph) {
  constexpr int64_t kNeededAsStored = -1;
  std::vector<int64_t> taken(graph.tensors.size());
  for (const Operator& op : graph.operators) {
    const bool rearranges = (op.kind() == OpKind::Movement || op.opcode == Opcode::Convert) &&
                            reads_only(graph, op, TensorKind::Parameter);
    for (const TensorId id : op.inputs) {
      const int64_t count =
          element_count(graph.tensor(op.opcode == Opcode::Concat ? id : op.result()).shape);
      taken[id] = rearranges && taken[id] != kNeededAsStored ? checked_add(taken[id], count)
                                                             : kNeededAsStored;
    }
  }
  bool has_folded = false;
  for (const Operator& op : graph.operators) {
    if (std::ranges::all_of(op.inputs, [&](TensorId id) {
          return taken[id] == element_count(graph.tensor(id).shape);
        })) {
      graph.tensor(op.result()).kind = TensorKind::Parameter;
      graph.tensor(op.result()).is_frozen = graph.tensor(op.inputs[0]).is_frozen;
      has_folded = true;
    }
  }
  return has_folded;
}

/// Returns each tensor's new id, or -1 if the tensor was dropped.
std::vector<TensorId> drop_unused_tensors(Graph& graph) {
  std::vector<TensorId> new_ids(graph.tensors.size(), -1);
  std::vector<Tensor> kept;
  const auto keep = [&](TensorId& id) {
    if (new_ids[id] < 0) {
      new_ids[id] = static_cast<TensorId>(kept.size());
      kept.push_back(graph.tensor(id));
    }
    id = new_ids[id];
  };
  for (Operator& op : graph.operators) {
    for (TensorId& id : op.inputs) {
      keep(id);
    }
    std::ranges::for_each(op.results, keep);
  }
  graph.tensors = std::move(kept);
  return new_ids;
}

}  // namespace

std::vector<Tensor> simplify(Lowered& lowered) {
  Graph& graph = lowered.graph;
  fold_constants(graph);
  absorb_transposes(graph);
  drop_dead_operators(graph);
  std::vector<Tensor> unread;
  const Users users(graph);
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (graph.tensor(id).kind == TensorKind::Parameter && users.of(id).empty()) {
      unread.push_back(graph.tensor(id));
    }
  }
  while (fold_weights(graph)) {
    drop_dead_operators(graph);
  }
  require(!graph.operators.empty(),
          "there is nothing to run; every output is a constant or an input");
  const std::vector<TensorId> new_ids = drop_unused_tensors(graph);
  const Hints old = std::exchange(lowered.hints, {});
  for (const auto set : {&Hints::recurrent_inputs, &Hints::recurrent_steps}) {
    for (const TensorId id : old.*set) {
      (lowered.hints.*set).insert(new_ids[id]);
    }
  }
  return unread;
}

}  // namespace tpusim::onnx
