#include "sim/compiler/compile.h"

#include <algorithm>

#include "sim/compiler/kernels/layer_builder.h"
#include "sim/compiler/memory/remat.h"
#include "sim/compiler/passes/statistics.h"
#include "sim/compiler/training/training.h"

namespace tpusim {

Bytes usable_memory(const HbmSpec& hbm) { return std::max(Bytes(0), hbm.capacity - hbm.reserved); }

Arrangement arrange(Graph& graph, const ChipConfig& chip, const CompileOptions& options) {
  if (options.precision) {
    apply_precision(graph, *options.precision);
  }
  cast_weights(graph);
  if (options.train) {
    make_training_step(graph, options, chip.hardware.link);
  }
  split_statistics(graph, chip.compiler);
  Placements placements(graph, chip.compiler);
  std::vector<FusedGroup> groups = fuse(graph, placements, chip);
  if (options.remat) {
    rematerialize(graph, placements, usable_memory(chip.hardware.hbm), groups);
  }
  MemoryPlan memory = plan_memory(graph, placements, groups);
  return {std::move(placements), std::move(groups), std::move(memory)};
}

std::vector<Layer> make_layers(Graph& graph, const Arrangement& arrangement, const ChipConfig& chip,
                               const CompileOptions& options) {
  std::vector<Layer> layers =
      build_layers(graph, arrangement.placements, arrangement.groups, chip, options);
  if (options.matmul_precision.value_or(MatmulPrecision::Default) != MatmulPrecision::Default &&
      std::ranges::none_of(layers, [](const Layer& layer) {
        return layer.task.nest && layer.task.nest->passes > 1;
      })) {
    graph.warnings.emplace_back(
        "--matmul-precision has no effect: the arrays multiply no floating-point operand in bf16");
  }
  if (options.precision != Precision::Int8 &&
      chip.hardware.mxu.multiplied_type(DataType::BFloat16) == DataType::Int8) {
    graph.warnings.emplace_back(
        "the arrays multiply only int8, so other operands are quantized on the vector unit; "
        "--precision int8 avoids that");
  }
  return layers;
}

}  // namespace tpusim
