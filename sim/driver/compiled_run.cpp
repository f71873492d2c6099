#include "sim/driver/compiled_run.h"

#include <fmt/format.h>

#include <tuple>
#include <utility>

#include "models/array/fold_plan.h"
#include "sim/compiler/partition/torus.h"
#include "sim/compiler/tiling/pins.h"
#include "sim/driver/option_table.h"
#include "sim/driver/planning.h"
#include "sim/driver/run_uses.h"
#include "sim/driver/search.h"
#include "sim/driver/setup.h"

namespace tpusim {
namespace {

ArrayUse array_use(const CoreTask& core, const ChipConfig& chip) {
  const LoopNest* nest = core.task->loops();
  const std::optional<TileBlock> tile =
      nest == nullptr || chip.hardware.mxu.leaves_to_vector(nest->type)
          ? std::nullopt
          : core.task->tile_block(core.tiling, chip);
  if (!tile) {
    return {};
  }
  const auto& [block, groups] = *tile;
  const EnumArray<Loop, int64_t, 3> extent{{block.m, block.n, block.depth()}};
  const LoopMapping mapping = loop_mapping(chip.hardware.mxu.dataflow);
  return {extent[mapping.rows], extent[mapping.cols], groups};
}

/// What the compiler knows of each layer, beside its cost.
void describe_layers(Result& result, Compilation& compiled) {
  std::vector<ScheduledLayer>& layers = compiled.layers_as<ScheduledLayer>();
  result.layers.resize(layers.size());
  for (size_t at = 0; at < layers.size(); ++at) {
    ScheduledLayer& layer = layers[at];
    LayerResult& row = result.layers[at];
    row.members = std::move(layer.members);
    row.shapes = std::move(layer.shapes);
    row.tiling = describe_tiling(layer);
    row.memory_bytes = compiled.memory.held[at];
    row.mapping = mapping_of(layer);
    row.array_use = array_use(layer.cores[0], compiled.chip);
  }
}

void find_scores(CompiledRun& run, const Compilation& compiled) {
  const Graph& graph = compiled.graph;
  for (size_t at = 0; at < compiled.groups.size(); ++at) {
    bool has_scores = false;
    for (const size_t index : compiled.groups[at].ops) {
      const Operator& op = graph.operators[index];
      has_scores |= graph.tensor(op.result()).is_scores || graph.tensor(op.inputs[0]).is_scores;
      if (op.kind() == OpKind::Attention || has_scores) {
        run.described.attention =
            kAttentionNames[has_scores ? AttentionKernel::Eager : AttentionKernel::Flash];
      }
    }
    if (has_scores) {
      run.layers_with_scores.push_back(at);
    }
  }
}

/// The footprint of the program that runs, with what planning found of the other choices.
MemoryResult memory_of_run(const Compilation& compiled, const MemoryResult& planned) {
  MemoryResult memory = memory_result(compiled);
  memory.needs_remat = planned.needs_remat;
  memory.host = planned.host;
  if (!memory.fits && planned.least_bytes < memory.peak_bytes) {
    memory.least_bytes = planned.least_bytes;
    memory.least_with = planned.least_with;
  }
  return memory;
}

/// All that a CompiledRun depends on, beside its workload.
auto inputs_of_compiler(const ChipConfig& chip, const RunOptions& options) {
  return std::tie(chip.hardware, chip.compiler, chip.slice, chip.memory_standard, options.compile,
                  options.job.processes);
}

}  // namespace

CompiledRun compile_run(const Graph& workload, const BlockValues& values, const ChipConfig& chip,
                        const RunOptions& options, const PassObserver& after_pass) {
  Plan plan = plan_run(workload, chip, options, values);
  auto [compiled, trial] = compile_fastest(workload, chip, std::move(plan.compiled), after_pass);
  const Graph& graph = compiled.graph;
  CompiledRun run{.tokens = graph.tokens,
                  .lacking_uses = lacking_uses(compiled, chip),
                  .warnings = graph.warnings,
                  .simulation = std::move(trial)};
  Result& result = run.described;
  result.chosen = added_settings(options.compile, compiled.options);
  result.workload_name = graph.name;
  result.batch = graph.batch;
  result.training = graph.is_training_step();
  result.setup = describe_setup(compiled, chip, options.shapes);
  result.mesh = compiled.mesh;
  result.slice_shape = fmt::to_string(fmt::join(Torus(chip, result.mesh).sides(), "x"));
  result.memory = memory_of_run(compiled, plan.memory);
  describe_layers(result, compiled);
  find_scores(run, compiled);
  run.kind = kind_of_work(compiled, result.setup);
  run.program = std::move(compiled.program);
  return run;
}

CompiledRun& LastRun::compile(const Graph& workload, const ChipConfig& chip,
                              const RunOptions& options) {
  if (!run_ || inputs_of_compiler(chip_, options_) != inputs_of_compiler(chip, options)) {
    run_.reset();
    run_ = compile_run(workload, {}, chip, options);
    chip_ = chip;
    options_ = options;
  }
  return *run_;
}

}  // namespace tpusim
