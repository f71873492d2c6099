// Expert parallelism.
#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include "sim/compiler/partition/partition.h"
#include "sim/graph/editor.h"

namespace tpusim {

namespace {

/// Every device sends as many rows as this one, so it gets as many: for each of its experts, what
/// it has itself for the experts in the same place on all devices.
std::vector<int64_t> own_rows(const std::vector<int64_t>& rows, int64_t devices) {
  std::vector<int64_t> own(rows.size() / static_cast<size_t>(devices));
  for (size_t expert = 0; expert < rows.size(); ++expert) {
    own[expert % own.size()] += rows[expert];
  }
  return own;
}

}  // namespace

void split_experts(Graph& graph, const Mesh& mesh) {
  const int64_t devices = mesh[MeshAxis::Expert];
  if (devices == 1) {
    return;
  }
  for (Tensor& tensor : graph.tensors) {
    if (tensor.is_by_expert) {
      Shape part = tensor.shape;
      part[0] /= devices;
      tensor.shard(std::move(part), MeshAxis::Expert, devices);
    }
  }
  GraphEditor editor(graph, Phase::Forward);
  // Rows that lie with their experts, and what each tensor is on the other side.
  std::set<TensorId> away;
  std::map<TensorId, TensorId> moved;
  const auto move = [&](TensorId id, const Operator& reader) {
    const auto [entry, is_new] = moved.try_emplace(id);
    if (is_new) {
      const Tensor rows = editor.tensor(id);
      entry->second = editor.add_collective(rows.name + "/all_to_all", Opcode::AllToAll,
                                            {mesh.along(MeshAxis::Expert)}, id, rows);
      graph.operators.back().block = reader.block;
    }
    return entry->second;
  };
  for (Operator& op : std::exchange(graph.operators, {})) {
    auto* labels = std::get_if<MatmulLabels>(&op.attributes);
    if (labels != nullptr && !labels->expert_rows.empty()) {
      labels->expert_rows = own_rows(labels->expert_rows, devices);
      op.inputs[0] = away.contains(op.inputs[0]) ? op.inputs[0] : move(op.inputs[0], op);
      away.insert(op.result());
    } else if (away.contains(op.inputs[0]) && op.kind() == OpKind::Elementwise) {
      away.insert(op.result());
    } else if (away.contains(op.inputs[0])) {
      op.inputs[0] = move(op.inputs[0], op);
    }
    graph.operators.push_back(std::move(op));
  }
}

}  // namespace tpusim
