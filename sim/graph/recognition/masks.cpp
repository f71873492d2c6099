#include <algorithm>

#include "sim/graph/recognition/attention_sites.h"
#include "sim/graph/recognition/recognition.h"

namespace tpusim {
namespace {

/// Whether a term that no input changes comes from one comparison of two vectors of integers, which
/// are then the positions of the queries and of the keys.
bool compares_positions(const Graph& graph, const Users& users, TensorId term) {
  constexpr size_t kMostTensors = 32;
  std::vector<TensorId> seen{term};
  int comparisons = 0;
  for (size_t at = 0; at < seen.size() && at < kMostTensors; ++at) {
    const std::optional<size_t> producer = users.producer(seen[at]);
    if (!producer) {
      const Tensor& source = graph.tensor(seen[at]);
      if (element_count(source.shape) > 1 &&
          (source.kind != TensorKind::Constant || is_floating(source.type))) {
        return false;
      }
      continue;
    }
    const Operator& op = graph.operators[*producer];
    const auto is_smaller = [&](TensorId id) {
      const int64_t elements = element_count(graph.tensor(id).shape);
      return elements > 1 && elements < element_count(graph.tensor(op.result()).shape);
    };
    comparisons +=
        op.opcode == Opcode::Compare && std::ranges::all_of(op.inputs, is_smaller) ? 1 : 0;
    std::ranges::copy_if(op.inputs, std::back_inserter(seen), [known = seen](TensorId id) {
      return std::ranges::count(known, id) == 0;
    });
  }
  return comparisons == 1 && seen.size() <= kMostTensors;
}

}  // namespace

void inherit_mask(Graph& graph, const Operator& op) {
  const bool restates = op.kind() == OpKind::Elementwise || op.opcode == Opcode::Reshape ||
                        op.opcode == Opcode::Broadcast;
  const auto is_mask = [&](TensorId id) { return graph.tensor(id).mask.has_value(); };
  if (restates && std::ranges::count_if(op.inputs, is_mask) == 1) {
    graph.tensor(op.result()).mask = graph.tensor(*std::ranges::find_if(op.inputs, is_mask)).mask;
  }
}

void recognise_masks(Graph& graph) {
  const std::vector<bool> is_data = depends_on_inputs(graph);
  const Users users(graph);
  for (const AttentionSite& site : find_attention(graph)) {
    for (const TensorId term : site.terms) {
      if (!is_data[term] && compares_positions(graph, users, term)) {
        graph.tensor(term).mask = CausalMask();
      }
    }
  }
}

}  // namespace tpusim
