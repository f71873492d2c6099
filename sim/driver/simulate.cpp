#include "sim/driver/simulate.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>

#include "models/array/fold_plan.h"
#include "models/base/integer.h"
#include "sim/compiler/lowering/program.h"
#include "sim/compiler/partition/torus.h"
#include "sim/compiler/tiling/pins.h"
#include "sim/compiler/tiling/tiling.h"
#include "sim/config/memory_standards.h"
#include "sim/driver/auto_mesh.h"
#include "sim/driver/option_table.h"
#include "sim/driver/planning.h"
#include "sim/driver/run_uses.h"
#include "sim/driver/search.h"
#include "sim/driver/setup.h"
#include "sim/result/costing.h"
#include "sim/result/groups.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// Layers taken together.
struct Tally {
  Activity activity;
  Work work;

  void add(const Layer& layer, const Activity& more, const ChipConfig& chip) {
    activity.append(more);
    work.add(layer, chip.hardware);
  }
  [[nodiscard]] Cost cost(const ChipConfig& chip, const Die& die) const {
    return make_cost(activity, work, chip, die);
  }
};

ArrayUse array_use(const Layer& layer, const ChipConfig& chip) {
  if (layer.matrix() == nullptr) {
    return {};
  }
  const auto [block, groups] = usual_block(chip, layer);
  const EnumArray<Loop, int64_t, 3> extent{{block.m, block.n, block.depth()}};
  const LoopMapping mapping = loop_mapping(chip.hardware.mxu.dataflow);
  return {extent[mapping.rows], extent[mapping.cols], groups};
}

void add_groups(Result& result, const Compilation& compiled, const ChipConfig& chip,
                const std::vector<Activity>& activities) {
  name_groups(result.layers);
  std::map<std::string_view, Tally> tallies;
  for (size_t i = 0; i < result.layers.size(); ++i) {
    tallies[result.layers[i].group].add(compiled.layers[i], activities[i], chip);
  }
  for (const auto& [name, tally] : tallies) {
    result.groups.push_back({std::string(name), tally.cost(chip, result.die)});
  }
  std::ranges::stable_sort(result.groups, std::greater(),
                           [](const GroupResult& group) { return group.cost.cycles; });
}

void add_costs(Result& result, Compilation& compiled, const ChipConfig& built,
               const ChipConfig& chip, const std::vector<Activity>& activities) {
  Bytes most_held;
  for (const Activity& activity : activities) {
    most_held = std::max(most_held, activity.vmem_peak_bytes);
  }
  const Die& die = result.die = estimate_die(built, most_held);
  Tally all;
  PerPhase<Tally> phases;
  for (size_t i = 0; i < compiled.layers.size(); ++i) {
    Layer& layer = compiled.layers[i];
    Tally own;
    for (Tally* tally : {&own, &phases[layer.phase], &all}) {
      tally->add(layer, activities[i], chip);
    }
    result.layers.push_back({layer.name, layer.op, std::move(layer.members), layer.shapes,
                             describe_tiling(layer), own.cost(chip, die), layer.phase,
                             compiled.memory.held[i], mapping_of(layer), "",
                             array_use(layer, compiled.chip)});
  }
  std::ranges::transform(phases.values, result.phases.values.begin(),
                         [&](const Tally& tally) { return tally.cost(chip, die); });
  result.total = all.cost(chip, die);
  result.cores = all.activity.cores;
  result.cores.resize(static_cast<size_t>(chip.hardware.cores));
  result.peak_flops_per_second = all.work.peak_flops_per_second(chip.hardware);
}

void add_rates(Result& result, const Graph& graph, const CompileOptions& options) {
  result.batch = graph.batch;
  result.training = graph.is_training_step();
  result.examples_per_step = checked_mul(graph.batch, options.accumulate.value_or(1));
  if (result.total.seconds > 0) {
    result.examples_per_second = real(result.examples_per_step) / result.total.seconds;
    result.tokens_per_second = result.examples_per_second * real(graph.tokens) / real(graph.batch);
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
                                  const MemoryResult& memory) {
  std::vector<std::string> all = chip.warnings;
  const auto add = [&](const std::vector<std::string>& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  if (!chip.changes.empty()) {
    add(unused_key_warnings(chip, lacking_uses(compiled, chip)));
  }
  add(run_warnings(chip, compiled.options.compiler));
  add(compiled.graph.warnings);
  if (!memory.fits) {
    all.push_back(fmt::format(
        "the model needs {:.2f} GiB of {} and the chip has {:.2f} GiB; it is timed as if it fitted",
        memory.peak_bytes.real() / 0x1p30, memory_name(chip),
        memory.capacity_bytes.real() / 0x1p30));
  }
  return all;
}

/// The footprint of the program that runs, with what planning found of the other choices.
MemoryResult memory_of_run(const Compilation& compiled, const MemoryResult& planned) {
  MemoryResult memory = memory_result(compiled);
  memory.needs_remat = planned.needs_remat;
  if (!memory.fits && planned.least_bytes < memory.peak_bytes) {
    memory.least_bytes = planned.least_bytes;
    memory.least_with = planned.least_with;
  }
  return memory;
}

/// Whether a step for which the options rule out recomputation would fit under `--remat`.
bool would_fit_with_remat(const Graph& workload, const ChipConfig& chip, RunOptions options) {
  CompileOptions& compile = options.compile;
  const bool is_ruled_out = !compile.remat.value_or(!compile.checkpoint);
  compile.remat = true;
  return is_ruled_out && plan_run(workload, chip, options).memory.fits;
}

RunOutline outline(const Graph& graph, const std::vector<Layer>& layers) {
  RunOutline outline;
  for (const Tensor& tensor : graph.tensors) {
    outline.tensor_names.push_back(tensor.name);
  }
  for (const Layer& layer : layers) {
    outline.layer_names.push_back(layer.name);
  }
  outline.about_cycles = Cycles(static_cast<int64_t>(estimated_cycles(layers)));
  return outline;
}

/// The forecast of the cycles that Probes::pulse counts.
double detailed_cycles(const std::vector<Layer>& layers, const ChipSpec& chip) {
  double cycles = 1;
  for (const Layer& layer : layers) {
    const Tiling& tiling = layer.cores[0].tiling;
    const double on_arrays = layer.nest() != nullptr ? tiling.demand.core : 0;
    cycles +=
        real(layer.runs) * (chip.mxu.model == MxuModel::Timed ? tiling.demand.memory : on_arrays);
  }
  return cycles;
}

Result run(const Graph& workload, const BlockValues& values, const ChipConfig& chip,
           const RunOptions& options, const RunObservers& observers) {
  Plan plan = plan_run(workload, chip, options, values);
  Compilation compiled =
      compile_fastest(workload, chip, std::move(plan.compiled), observers.after_pass);
  // A program may leave CMEM idle, and share its tensors through the cores' VMEMs.
  ChipConfig in_use = chip;
  in_use.hardware.cmem = compiled.chip.hardware.cmem;
  const ChipSpec& hardware = in_use.hardware;
  const Graph& graph = compiled.graph;
  const bool is_watched = observers.probes.grid != nullptr ||
                          (!observers.probes.spans.empty() && observers.moments.empty());
  const Pace pace = options.compile.exact || is_watched || hardware.is_detailed()
                        ? Pace::EveryStep
                        : pace_for(compiled.layers);
  Program program(compiled.layers, compiled.chip, pace,
                  hardware.is_detailed() ? nullptr : observers.progress);
  if (observers.starting) {
    observers.starting(outline(graph, compiled.layers));
  }
  TimelineRecorder timeline;
  Probes probes = observers.probes;
  probes.spans.push_back(&timeline);
  if (observers.progress && hardware.is_detailed()) {
    probes.pulse = [&, all = detailed_cycles(compiled.layers, hardware)](Cycles done) {
      observers.progress(std::min(done.real() / all, 0.99));
    };
  }
  const std::vector<Activity> activities = program.run(hardware, probes, observers.moments);

  Result result;
  result.chip = chip_settings(chip);
  result.options = option_settings(options);
  result.chosen = added_settings(options.compile, compiled.options);
  result.chip_name = chip.name;
  result.workload_name = graph.name;
  result.peak_hbm_bytes_per_second = hardware.ideal_memory() ? 0 : hardware.hbm.bandwidth.real();
  add_costs(result, compiled, chip, in_use, activities);
  add_groups(result, compiled, in_use, activities);
  result.setup = describe_setup(compiled, chip, options.shapes);
  result.fast_forwarded = program.has_skipped();
  result.mesh = compiled.mesh;
  result.slice_shape = fmt::to_string(fmt::join(Torus(chip, result.mesh).sides(), "x"));
  add_rates(result, graph, options.compile);
  result.memory = memory_of_run(compiled, plan.memory);
  result.memory.needs_remat |= !result.memory.fits && would_fit_with_remat(workload, chip, options);
  add_attention(result, compiled);
  result.job = estimate_job({result.total.seconds, result.examples_per_step, result.mesh.replicas(),
                             result.mesh.devices()},
                            options.job);
  if (result.job && !result.memory.fits) {
    result.job->cost = std::numeric_limits<double>::quiet_NaN();
  }
  result.timeline = result.fast_forwarded ? timeline_of(activities) : timeline.timeline();
  result.warnings = warnings(compiled, chip, result.memory);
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
  return blaming_overflow(graph, [&] { return run(graph, values, chip, options, observers); });
}

MemoryResult plan_only(const Graph& graph, const ChipConfig& chip, const RunOptions& options) {
  const RunOptions one = options.compile.auto_mesh
                             ? with_mesh(options, plan_meshes(graph, chip, options).smallest)
                             : options;
  return plan_run(graph, chip, one).memory;
}

Result simulate(const Graph& graph, const ChipConfig& chip, const RunOptions& options,
                const RunObservers& observers) {
  return options.compile.auto_mesh ? simulate_best_mesh(graph, chip, options, observers)
                                   : simulate_values(graph, {}, chip, options, observers);
}

Result simulate(const ChipConfig& chip, const RunOptions& options, const RunObservers& observers) {
  return simulate(load_workload(options.workload, options.shapes), chip, options, observers);
}

}  // namespace tpusim
