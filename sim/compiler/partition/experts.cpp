// Expert parallelism.
#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include "sim/compiler/partition/partition.h"
#include "sim/graph/editor.h"

namespace tpusim {

namespace {

/// The rows that each of this device's experts receives. Every device is taken to route its rows as
/// this one does. So local expert i receives the sum of the rows that this device sends to local
/// expert i of every device.
std::vector<int64_t> local_expert_rows(const std::vector<int64_t>& rows, int64_t devices) {
  std::vector<int64_t> own(rows.size() / static_cast<size_t>(devices));
  for (size_t expert = 0; expert < rows.size(); ++expert) {
    own[expert % own.size()] += rows[expert];
  }
  return own;
}

bool is_grouped(const Operator& op) {
  const auto* labels = std::get_if<MatmulLabels>(&op.attributes);
  return labels != nullptr && !labels->expert_rows.empty();
}

/// For each tensor, whether it reaches a grouped matmul through work that keeps its rows apart.
std::vector<bool> find_expert_operands(const Graph& graph) {
  std::vector<bool> leads(graph.tensors.size());
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    const bool keeps_rows = op->kind() == OpKind::Elementwise || op->kind() == OpKind::Movement;
    if (is_grouped(*op) || (keeps_rows && leads[op->result()])) {
      std::ranges::for_each(op->inputs, [&](TensorId id) { leads[id] = true; });
    }
  }
  return leads;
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
  const std::vector<bool> leads_to_experts = find_expert_operands(graph);
  GraphEditor editor(graph, Phase::Forward);
  // `dispatched` holds the tensors whose rows are on their experts' devices. `exchanged` maps a
  // tensor to the result of its all-to-all.
  std::set<TensorId> dispatched;
  std::map<TensorId, TensorId> exchanged;
  const auto all_to_all = [&](TensorId id, const Operator& reader) {
    const auto [entry, is_new] = exchanged.try_emplace(id);
    if (is_new) {
      const Tensor rows = editor.tensor(id);
      entry->second = editor.add_collective(rows.name + "/all_to_all", Opcode::AllToAll,
                                            {mesh.along(MeshAxis::Expert)}, id, rows);
      graph.operators.back().block = reader.block;
    }
    return entry->second;
  };
  for (Operator& op : std::exchange(graph.operators, {})) {
    if (is_grouped(op)) {
      std::vector<int64_t>& rows = std::get<MatmulLabels>(op.attributes).expert_rows;
      rows = local_expert_rows(rows, devices);
      op.inputs[0] =
          dispatched.contains(op.inputs[0]) ? op.inputs[0] : all_to_all(op.inputs[0], op);
      dispatched.insert(op.result());
    } else if (dispatched.contains(op.inputs[0]) &&
               (op.kind() == OpKind::Elementwise ||
                (op.kind() == OpKind::Movement && leads_to_experts[op.result()]))) {
      dispatched.insert(op.result());
    } else if (dispatched.contains(op.inputs[0])) {
      op.inputs[0] = all_to_all(op.inputs[0], op);
    }
    graph.operators.push_back(std::move(op));
  }
}

}  // namespace tpusim
