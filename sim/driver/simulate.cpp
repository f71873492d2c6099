#include "sim/driver/simulate.h"

#include <fmt/core.h>

#include <algorithm>

#include "models/base/integer.h"
#include "sim/driver/auto_mesh.h"
#include "sim/driver/compiled_run.h"
#include "sim/driver/defaults.h"
#include "sim/driver/execution.h"
#include "sim/driver/option_table.h"
#include "sim/driver/planning.h"
#include "sim/driver/recipes.h"
#include "sim/program/text/program_file.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

std::vector<std::string> warnings(const CompiledRun& run, const ChipConfig& chip,
                                  const RunOptions& options, const MemoryResult& memory,
                                  const Die& die) {
  std::vector<std::string> all = chip.warnings;
  const auto add = [&](const std::vector<std::string>& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  if (!chip.changes.empty()) {
    add(unused_key_warnings(chip, run.lacking_uses));
    add(unused_cost_warnings(chip));
  }
  add(run_warnings(chip, options.compile.compiler));
  add(run.warnings);
  add(size_warnings(memory, die, chip));
  return all;
}

/// Whether a step for which the options rule out recomputation would fit under `--remat`.
bool would_fit_with_remat(const Graph& workload, const ChipConfig& chip, RunOptions options) {
  const CompileOptions usual = with_defaults(options.compile, workload, chip);
  const bool is_ruled_out = !usual.remat.value_or(!usual.checkpoint);
  options.compile.remat = true;
  return is_ruled_out && plan_run(workload, chip, options).memory.fits;
}

/// `result` is what the compiler has described of the run.
Result complete(Result result, CompiledRun& run, const Graph& workload, const ChipConfig& chip,
                const RunOptions& options, const RunObservers& observers) {
  execute(run.program, chip, options, observers, run.simulation, result);
  result.options = option_settings(options);
  result.memory.needs_remat |=
      options.takes_account && !result.memory.fits && would_fit_with_remat(workload, chip, options);
  // Real chips ran the programs of their own compiler.
  if (result.setup.compiler == kCompilerModeNames[chip.compiler.mode]) {
    result.accuracy = nearest_accuracy(chip, run.kind);
  }
  result.setup.multiplies_on_vector = chip.hardware.mxu.vector_fallback && result.total.macs > 0 &&
                                      result.total.breakdown[Cause::Matrix] == Cycles(0);
  for (const size_t layer : run.layers_with_scores) {
    result.scores_cycles += result.layers[layer].cost.cycles;
  }
  add_rates(result, options.compile.accumulate.value_or(1), run.tokens, options.job, chip);
  result.warnings = warnings(run, chip, options, result.memory, result.die);
  return result;
}

Result run(const Graph& workload, const BlockValues& values, const ChipConfig& chip,
           const RunOptions& options, const RunObservers& observers) {
  if (options.last_run != nullptr && !values.present() && !observers.after_pass) {
    CompiledRun& kept = options.last_run->compile(workload, chip, options);
    return complete(kept.described, kept, workload, chip, options, observers);
  }
  CompiledRun compiled = compile_run(workload, values, chip, options, observers.after_pass);
  return complete(std::move(compiled.described), compiled, workload, chip, options, observers);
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
    const CompiledRun run = compile_run(graph, {}, chip, options);
    const Result& known = run.described;
    require(!known.layers.empty(), "{}: it computes and moves nothing, so it has no program",
            graph.name);
    const ir::Origin origin{
        known.workload_name,    known.batch,          run.tokens, known.setup.phase,
        known.setup.precision,  known.setup.compiler, known.mesh, known.memory.peak_bytes,
        known.memory.parameters};
    ChipConfig timed = chip;
    timed.hardware = as_timed(chip.hardware, options.compile);
    return ProgramText{ir::format_program(run.program, timed, origin),
                       warnings(run, chip, options, known.memory, estimate_die(chip, {}))};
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
