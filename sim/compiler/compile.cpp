#include "sim/compiler/compile.h"

#include "sim/compiler/layer_builder.h"

namespace tpusim {

Compiled compile(Graph& graph, const ChipConfig& chip, std::optional<Precision> precision) {
  if (precision) {
    apply_precision(graph, *precision);
  }
  const std::vector<Placement> placements = place_tensors(graph, chip.compiler);
  return {build_layers(graph, placements), plan_memory(graph, placements)};
}

}  // namespace tpusim
