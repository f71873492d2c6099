#include "sim/compiler/passes/attention.h"

#include <algorithm>
#include <utility>

#include "sim/graph/recognition/attention_sites.h"
#include "sim/graph/recognition/recognition.h"

namespace tpusim {

void mark_scores(Graph& graph) {
  for (const AttentionSite& site : find_attention(graph)) {
    for (const size_t index : std::span(site.ops).first(site.ops.size() - 1)) {
      graph.tensor(graph.operators[index].result()).is_scores = true;
    }
  }
}

void use_flash_attention(Graph& graph) {
  const std::vector<AttentionSite> sites = find_attention(graph);
  if (sites.empty()) {
    graph.warnings.emplace_back(
        "--attention flash has no effect: no softmax stands between two products of activations, "
        "with no other reader of its scores");
    return;
  }
  const Users before(graph);
  std::vector<TensorId> loose;
  const auto drop = [&](size_t index) {
    loose.push_back(std::exchange(graph.operators[index].results, {})[0]);
  };
  for (const AttentionSite& site : sites) {
    Operator& kernel = graph.operators[site.ops.back()];
    kernel.opcode = Opcode::FlashAttention;
    kernel.attributes = site.attrs;
    kernel.name = kernel.name.substr(0, kernel.name.rfind('/') + 1) + "flash";
    kernel.inputs = {site.queries, site.keys, site.values};
    // If the values are a slice of the keys, the kernel reads them from the keys and needs no
    // slice.
    const std::optional<size_t> slice = before.producer(site.values);
    if (slice && graph.operators[*slice].opcode == Opcode::Slice &&
        graph.operators[*slice].inputs[0] == site.keys && before.of(site.values).size() == 1) {
      kernel.inputs[2] = site.keys;
      drop(*slice);
    }
    kernel.inputs.insert(kernel.inputs.end(), site.terms.begin(), site.terms.end());
    std::ranges::for_each(std::span(site.ops).first(site.ops.size() - 1), drop);
    loose.insert(loose.end(), site.masks.begin(), site.masks.end());
  }
  std::erase_if(graph.operators, [](const Operator& op) { return op.results.empty(); });
  erase_unread(graph, std::move(loose));
}

}  // namespace tpusim
