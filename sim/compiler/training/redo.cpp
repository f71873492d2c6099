#include "sim/compiler/training/redo.h"

#include <algorithm>
#include <map>
#include <utility>

#include "sim/graph/editor.h"

namespace tpusim {
namespace {

/// For each tensor, the saved tensor from which it is recomputed, or -1.
std::vector<TensorId> find_sources(const Graph& graph) {
  std::vector<bool> is_needed(graph.tensors.size());
  for (const Operator& op : graph.operators) {
    for (const TensorId id : op.inputs) {
      is_needed[id] = is_needed[id] || op.phase == Phase::Backward;
    }
  }
  std::vector<bool> is_image(graph.tensors.size());
  std::vector<TensorId> sources(graph.tensors.size(), -1);
  for (const Operator& op : graph.operators) {
    const TensorId result = op.result();
    is_image[result] = op.kind() == OpKind::Convolution;
    if (op.phase != Phase::Forward || op.kind() != OpKind::Elementwise || op.results.size() > 1) {
      continue;
    }
    std::optional<TensorId> source;
    for (const TensorId id : op.inputs) {
      if (graph.tensor(id).shape == graph.tensor(result).shape) {
        const TensorId own = sources[id] < 0 && is_needed[id] ? id : sources[id];
        source = source.value_or(own) == own ? own : -1;
        is_image[result] = is_image[result] || is_image[id];
      }
    }
    sources[result] = is_image[result] ? source.value_or(-1) : -1;
  }
  return sources;
}

}  // namespace

void redo_after_convolutions(Graph& graph) {
  const std::vector<TensorId> sources = find_sources(graph);
  if (std::ranges::all_of(sources, [](TensorId source) { return source < 0; })) {
    return;
  }
  const Users users(graph);
  const std::vector<Operator> all = std::exchange(graph.operators, {});
  GraphEditor editor(graph, Phase::Backward);
  // The recomputed copy of each tensor. Consecutive elementwise operators will be fused into one
  // kernel, so they share their copies.
  std::map<TensorId, TensorId> copies;
  const auto is_missing = [&](TensorId id) { return sources[id] >= 0 && !copies.contains(id); };
  const auto use_copies = [&](Operator& op) {
    for (TensorId& id : op.inputs) {
      id = sources[id] >= 0 ? copies.at(id) : id;
    }
  };
  for (const Operator& op : all) {
    if (op.phase != Phase::Backward) {
      graph.operators.push_back(op);
      continue;
    }
    for (std::vector<Operator> waiting{op}; !waiting.empty();) {
      const std::vector<TensorId>& inputs = waiting.back().inputs;
      if (const auto missing = std::ranges::find_if(inputs, is_missing); missing != inputs.end()) {
        waiting.push_back(all[users.producer(*missing).value()]);
        continue;
      }
      Operator next = std::move(waiting.back());
      waiting.pop_back();
      use_copies(next);
      if (waiting.empty()) {
        graph.operators.push_back(std::move(next));
      } else {
        const TensorId original = next.result();
        next.is_recomputed = true;
        copies[original] = editor.add(std::move(next), editor.tensor(original));
      }
    }
    if (op.kind() != OpKind::Elementwise) {
      copies.clear();
    }
  }
}

}  // namespace tpusim
