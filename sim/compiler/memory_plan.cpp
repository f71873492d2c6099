#include "sim/compiler/memory_plan.h"

namespace tpusim {

MemoryPlan plan_memory(const Graph& graph, const std::vector<Placement>& placements) {
  const size_t end = graph.operators.size();
  std::vector<std::pair<size_t, size_t>> lifetimes(graph.tensors.size(), {0, end});
  for (size_t at = 0; at < end; ++at) {
    const Operator& op = graph.operators[at];
    lifetimes[static_cast<size_t>(op.output)].first = at;
    for (const TensorId input : op.inputs) {
      const Tensor& tensor = graph.tensor(input);
      if (tensor.kind == TensorKind::Activation && !tensor.is_output) {
        lifetimes[static_cast<size_t>(input)].second = at;
      }
    }
  }
  std::vector<MemoryPlan> changes(end + 2);
  for (size_t id = 0; id < lifetimes.size(); ++id) {
    const Tensor& tensor = graph.tensors[id];
    const Bytes unpadded(element_count(tensor.shape) * element_bytes(tensor.type));
    for (const auto& [at, sign] :
         {std::pair{lifetimes[id].first, 1}, {lifetimes[id].second + 1, -1}}) {
      changes[at].peak_bytes += placements[id].bytes * sign;
      changes[at].unpadded_bytes += unpadded * sign;
    }
  }
  MemoryPlan alive;
  MemoryPlan peak;
  for (const MemoryPlan& change : changes) {
    alive.peak_bytes += change.peak_bytes;
    alive.unpadded_bytes += change.unpadded_bytes;
    if (alive.peak_bytes > peak.peak_bytes) {
      peak = alive;
    }
  }
  return peak;
}

}  // namespace tpusim
