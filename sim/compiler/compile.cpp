#include "sim/compiler/compile.h"

#include "sim/compiler/layer_builder.h"

namespace tpusim {

Compiled compile(Graph& graph, const ChipConfig& chip, const CompileOptions& options) {
  if (options.precision) {
    apply_precision(graph, *options.precision);
  }
  const std::vector<Placement> placements = place_tensors(graph, chip.compiler);
  return {build_layers(graph, placements, chip, options), plan_memory(graph, placements)};
}

}  // namespace tpusim
