#include "sim/compiler/memory/memory_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/compiler/memory/live_ranges.h"

namespace tpusim {
namespace {

constexpr size_t kLargestListed = 10;

MemoryCategory category_of(const Graph& graph, const std::vector<FusedGroup>& groups,
                           const LiveRange& range) {
  using enum MemoryCategory;
  constexpr EnumArray<TensorKind, MemoryCategory, 6> kByKind{
      {Inputs, Weights, Weights, Activations, Gradients, OptimizerState}};
  const TensorKind kind = graph.tensor(range.tensor).kind;
  if (kind != TensorKind::Activation || groups.empty()) {
    return kByKind[kind];
  }
  const FusedGroup& group = groups[range.begin];
  const Operator& writer = graph.operators[group.ops.back()];
  return writer.phase == Phase::Forward || group.repeated || writer.uses_host()
             ? Activations
             : ActivationGradients;
}

std::string layer_of(const Graph& graph, const Placements& placements,
                     const std::vector<FusedGroup>& groups, const LiveRange& range) {
  if (!placements[range.tensor].is_given) {
    return layer_name(graph, groups[range.begin]);
  }
  const auto reader = std::ranges::find_if(groups, [&](const FusedGroup& group) {
    return std::ranges::count(group.reads, range.tensor, &TensorRead::tensor) > 0;
  });
  return reader == groups.end() ? "" : layer_name(graph, *reader);
}

}  // namespace

MemoryPlan plan_memory(const Graph& graph, const Placements& placements,
                       const std::vector<FusedGroup>& groups) {
  const Liveness liveness(graph, placements, groups);
  std::vector<LiveRange> ranges = liveness.ranges(liveness.own_order());
  MemoryPlan plan{.held = bytes_held(ranges, groups.size())};
  const auto peak = static_cast<size_t>(std::ranges::max_element(plan.held) - plan.held.begin());
  std::erase_if(ranges, [&](const LiveRange& range) { return !range.covers(peak); });
  std::ranges::stable_sort(ranges, std::greater(), &LiveRange::bytes);

  Footprint& footprint = plan.footprint;
  footprint.peak_bytes = plan.held[peak];
  footprint.peak_layer = groups.empty() ? "" : layer_name(graph, groups[peak]);
  for (const LiveRange& range : ranges) {
    const Tensor& tensor = graph.tensor(range.tensor);
    const Placement& placement = placements[range.tensor];
    const MemoryCategory category =
        placement.cache >= 0 ? MemoryCategory::KvCache : category_of(graph, groups, range);
    footprint.scores_bytes += tensor.is_scores || tensor.mask ? placement.bytes : Bytes(0);
    footprint.unpadded_bytes += tensor.bytes();
    footprint.by_category[category] += placement.bytes;
    if (footprint.largest.size() < kLargestListed) {
      footprint.largest.push_back(
          {placement.cache >= 0 ? graph.tensor(placement.cache).name : tensor.name,
           layer_of(graph, placements, groups, range), category,
           format_tensor(tensor, placement.layout), placement.bytes, tensor.bytes()});
    }
  }
  return plan;
}

}  // namespace tpusim
