#include "sim/driver/simulate.h"

#include <fmt/core.h>

#include <algorithm>

#include "models/array/fold_plan.h"
#include "models/base/integer.h"
#include "sim/compiler/partition/torus.h"
#include "sim/compiler/tiling/pins.h"
#include "sim/driver/auto_mesh.h"
#include "sim/driver/defaults.h"
#include "sim/driver/execution.h"
#include "sim/driver/option_table.h"
#include "sim/driver/planning.h"
#include "sim/driver/recipes.h"
#include "sim/driver/run_uses.h"
#include "sim/driver/search.h"
#include "sim/driver/setup.h"
#include "sim/program/text/program_file.h"
#include "sim/support/error.h"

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
  for (size_t at = 0; at < layers.size(); ++at) {
    ScheduledLayer& layer = layers[at];
    LayerResult& row = result.layers[at];
    row.members = std::move(layer.members);
    row.shapes = layer.shapes;
    row.tiling = describe_tiling(layer);
    row.memory_bytes = compiled.memory.held[at];
    row.mapping = mapping_of(layer);
    row.array_use = array_use(layer.cores[0], compiled.chip);
  }
}

void add_attention(Result& result, const Compilation& compiled) {
  const Graph& graph = compiled.graph;
  for (size_t at = 0; at < compiled.groups.size(); ++at) {
    bool has_scores = false;
    for (const size_t index : compiled.groups[at].ops) {
      const Operator& op = graph.operators[index];
      has_scores |= graph.tensor(op.result()).is_scores || graph.tensor(op.inputs[0]).is_scores;
      if (op.kind() == OpKind::Attention || has_scores) {
        result.attention =
            kAttentionNames[has_scores ? AttentionKernel::Eager : AttentionKernel::Flash];
      }
    }
    result.scores_cycles += has_scores ? result.layers[at].cost.cycles : Cycles(0);
  }
}

std::vector<std::string> warnings(const Compilation& compiled, const ChipConfig& chip,
                                  const MemoryResult& memory, const Die& die) {
  std::vector<std::string> all = chip.warnings;
  const auto add = [&](const std::vector<std::string>& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  if (!chip.changes.empty()) {
    add(unused_key_warnings(chip, lacking_uses(compiled, chip)));
    add(unused_cost_warnings(chip));
  }
  add(run_warnings(chip, compiled.options.compiler));
  add(compiled.graph.warnings);
  add(size_warnings(memory, die, chip));
  return all;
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

/// Whether a step for which the options rule out recomputation would fit under `--remat`.
bool would_fit_with_remat(const Graph& workload, const ChipConfig& chip, RunOptions options) {
  const CompileOptions usual = with_defaults(options.compile, workload, chip);
  const bool is_ruled_out = !usual.remat.value_or(!usual.checkpoint);
  options.compile.remat = true;
  return is_ruled_out && plan_run(workload, chip, options).memory.fits;
}

Result run(const Graph& workload, const BlockValues& values, const ChipConfig& chip,
           const RunOptions& options, const RunObservers& observers) {
  Plan plan = plan_run(workload, chip, options, values);
  Compilation compiled =
      compile_fastest(workload, chip, std::move(plan.compiled), observers.after_pass);
  const Graph& graph = compiled.graph;
  Result result = execute(compiled.program, chip, options, observers);
  result.options = option_settings(options);
  result.chosen = added_settings(options.compile, compiled.options);
  result.workload_name = graph.name;
  result.batch = graph.batch;
  result.training = graph.is_training_step();
  describe_layers(result, compiled);
  result.setup = describe_setup(compiled, chip, options.shapes);
  // Real chips ran the programs of their own compiler.
  if (result.setup.compiler == kCompilerModeNames[chip.compiler.mode]) {
    result.accuracy = nearest_accuracy(chip, kind_of_work(compiled, result.setup));
  }
  result.setup.multiplies_on_vector = chip.hardware.mxu.vector_fallback && result.total.macs > 0 &&
                                      result.total.breakdown[Cause::Matrix] == Cycles(0);
  result.mesh = compiled.mesh;
  result.slice_shape = fmt::to_string(fmt::join(Torus(chip, result.mesh).sides(), "x"));
  result.memory = memory_of_run(compiled, plan.memory);
  result.memory.needs_remat |= !result.memory.fits && would_fit_with_remat(workload, chip, options);
  add_attention(result, compiled);
  add_rates(result, options.compile.accumulate.value_or(1), graph.tokens, options.job, chip);
  result.warnings = warnings(compiled, chip, result.memory, result.die);
  return result;
}

}  // namespace

std::function<void(double)> part_of(const std::function<void(double)>& progress, int64_t index,
                                    int64_t count) {
  if (!progress) {
    return {};
  }
  return [=](double done) { progress((real(index) + done) / real(count)); };
}

Result simulate_values(const Graph& graph, const BlockValues& values, const ChipConfig& chip,
                       const RunOptions& options, const RunObservers& observers) {
  return blaming_overflow(
      graph, [&] { return run(graph, values, at_detail(chip, options), options, observers); });
}

ProgramText compile_to_text(const Graph& graph, const ChipConfig& chip, const RunOptions& options) {
  if (leaves_plan_open(options)) {
    const Result best = simulate(graph, chip, options);
    return compile_to_text(Batches(graph, options).load(best.batch), chip,
                           with_plan(options, best));
  }
  return blaming_overflow(graph, [&] {
    Plan plan = plan_run(graph, chip, options);
    const Compilation compiled = compile_fastest(graph, chip, std::move(plan.compiled));
    require(!compiled.groups.empty(), "{}: it computes and moves nothing, so it has no program",
            graph.name);
    const Setup setup = describe_setup(compiled, chip, options.shapes);
    const MemoryResult memory = memory_of_run(compiled, plan.memory);
    const ir::Origin origin{compiled.graph.name, compiled.graph.batch, compiled.graph.tokens,
                            setup.phase,         setup.precision,      setup.compiler,
                            compiled.mesh,       memory.peak_bytes,    memory.parameters};
    ChipConfig timed = chip;
    timed.hardware = as_timed(chip.hardware, options.compile);
    return ProgramText{ir::format_program(compiled.program, timed, origin),
                       warnings(compiled, chip, memory, estimate_die(chip, {}))};
  });
}

MemoryResult plan_only(const Graph& graph, const ChipConfig& chip, const RunOptions& options) {
  const RunOptions one = options.compile.auto_mesh
                             ? with_mesh(options, plan_meshes(graph, chip, options).smallest)
                             : options;
  return plan_run(graph, chip, one).memory;
}

Result simulate(const Graph& graph, const ChipConfig& chip, const RunOptions& options,
                const RunObservers& observers) {
  return leaves_plan_open(options) ? simulate_best_plan(graph, chip, options, observers)
                                   : simulate_values(graph, {}, chip, options, observers);
}

Result simulate(const ChipConfig& chip, const RunOptions& options, const RunObservers& observers) {
  return simulate(load_workload(options.workload, options.shapes), chip, options, observers);
}

}  // namespace tpusim
