#include "sim/compiler/compile.h"

#include <algorithm>

#include "sim/compiler/layer_builder.h"
#include "sim/compiler/statistics.h"

namespace tpusim {

Compiled compile(Graph& graph, const ChipConfig& chip, const CompileOptions& options) {
  if (options.precision) {
    apply_precision(graph, *options.precision);
  }
  split_statistics(graph);
  const Placements placements(graph, chip.compiler);
  const std::vector<FusedGroup> groups = fuse(graph, placements, chip);
  Compiled compiled{build_layers(graph, placements, groups, chip, options),
                    plan_memory(graph, placements, groups)};
  if (options.matmul_precision.value_or(MatmulPrecision::Default) != MatmulPrecision::Default &&
      std::ranges::none_of(compiled.layers, [](const Layer& layer) {
        return layer.nest && layer.nest->passes > 1;
      })) {
    compiled.warnings.emplace_back(
        "--matmul-precision has no effect: the arrays multiply no floating-point operand in bf16");
  }
  return compiled;
}

}  // namespace tpusim
