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

/// Finds the tensors whose first axis is the experts: their weights and, in a step with its own
/// optimizer, the gradients, the optimizer's state and all that is computed between them.
std::set<TensorId> find_expert_tensors(const Graph& graph) {
  std::vector<TensorId> open;
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    if (graph.tensor(id).is_by_expert) {
      open.push_back(id);
    }
  }
  const Users users(graph);
  std::set<TensorId> found;
  while (!open.empty()) {
    const TensorId id = open.back();
    open.pop_back();
    const auto add_neighbours = [&](size_t index) {
      const Operator& op = graph.operators[index];
      const auto has_experts = [&](TensorId other) {
        const Shape& shape = graph.tensor(other).shape;
        return !op.runs_on_arrays() && shape.size() > 1 && shape[0] == graph.tensor(id).shape[0];
      };
      std::ranges::copy_if(op.inputs, std::back_inserter(open), has_experts);
      std::ranges::copy_if(op.results, std::back_inserter(open), has_experts);
    };
    if (found.insert(id).second) {
      std::ranges::for_each(users.of(id), add_neighbours);
      if (const std::optional<size_t> producer = users.producer(id)) {
        add_neighbours(*producer);
      }
    }
  }
  return found;
}

}  // namespace

void split_experts(Graph& graph, const Mesh& mesh) {
  const int64_t devices = mesh[MeshAxis::Expert];
  if (devices == 1) {
    return;
  }
  const std::set<TensorId> of_experts = find_expert_tensors(graph);
  for (const TensorId id : of_experts) {
    Shape part = graph.tensor(id).shape;
    part[0] /= devices;
    graph.tensor(id).shard(std::move(part), MeshAxis::Expert, devices);
  }
  const std::vector<bool> leads_to_experts =
      leads_to(graph, &Operator::is_grouped, [](const Operator& op) {
        return op.kind() == OpKind::Elementwise || op.kind() == OpKind::Movement;
      });
  // `dispatched` holds the tensors whose rows are on their experts' devices. `exchanged` maps a
  // tensor to the result of its all-to-all.
  std::set<TensorId> dispatched;
  std::map<TensorId, TensorId> exchanged;
  const auto is_dispatched = [&](TensorId id) { return dispatched.contains(id); };
  const auto all_to_all = [&](TensorId id, const Operator& reader) {
    const auto [entry, is_new] = exchanged.try_emplace(id);
    if (is_new) {
      const Tensor rows = graph.tensor(id);
      entry->second = GraphEditor(graph, reader.phase)
                          .add_collective(rows.name + "/all_to_all", Opcode::AllToAll,
                                          {mesh.along(MeshAxis::Expert)}, id, rows);
      graph.operators.back().block = reader.block;
    }
    return entry->second;
  };
  for (Operator& op : std::exchange(graph.operators, {})) {
    const bool keeps_rows = op.kind() == OpKind::Elementwise ||
                            (op.kind() == OpKind::Movement && leads_to_experts[op.result()]);
    if (op.is_grouped()) {
      std::vector<int64_t>& rows = std::get<MatmulLabels>(op.attributes).expert_rows;
      rows = local_expert_rows(rows, devices);
    }
    for (TensorId& id : op.inputs) {
      if (op.is_grouped() ? !is_dispatched(id) && !of_experts.contains(id)
                          : is_dispatched(id) && !keeps_rows) {
        id = all_to_all(id, op);
      }
    }
    if (op.is_grouped() ? !of_experts.contains(op.result())
                        : keeps_rows && std::ranges::any_of(op.inputs, is_dispatched)) {
      dispatched.insert(op.result());
    }
    graph.operators.push_back(std::move(op));
  }
}

}  // namespace tpusim
