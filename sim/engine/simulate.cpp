#include "sim/engine/simulate.h"

#include <fmt/core.h>

#include "models/chip/chip.h"
#include "sim/compiler/compile.h"
#include "sim/compiler/program.h"
#include "sim/engine/costing.h"
#include "sim/engine/option_table.h"
#include "sim/engine/tuner.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

void add_costs(Result& result, const std::vector<Layer>& layers, const std::vector<Tiling>& tilings,
               const std::vector<Activity>& activities, const ChipSpec& chip) {
  Activity all;
  Work all_work;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    Work work;
    work.add(layer, chip);
    all_work.add(layer, chip);
    all.append(activities[i]);
    result.layers.push_back({layer.name, layer.op, layer.members, layer.shapes,
                             describe(layer, tilings[i]), make_cost(activities[i], work, chip)});
  }
  result.total = make_cost(all, all_work, chip);
  result.peak_flops_per_second = all_work.peak_flops_per_second(chip);
  if (result.total.seconds > 0) {
    result.examples_per_second = static_cast<double>(result.batch) / result.total.seconds;
  }
}

void add_memory(Result& result, const Graph& graph, const MemoryPlan& plan, const ChipSpec& chip) {
  result.memory = {{plan.peak_bytes, plan.unpadded_bytes},
                   chip.hbm.capacity,
                   plan.peak_bytes <= chip.hbm.capacity,
                   parameter_count(graph)};
  if (!result.memory.fits) {
    result.warnings.push_back(
        fmt::format("the model needs {:.2f} GiB of HBM and the chip has {:.2f} GiB; it is timed "
                    "as if it fitted",
                    plan.peak_bytes.real() / 0x1p30, chip.hbm.capacity.real() / 0x1p30));
  }
}

Result run(Graph& graph, const BlockValues& values, const ChipConfig& chip,
           const RunOptions& options, const RunObservers& observers) {
  const ChipSpec& hardware = chip.hardware;
  Compiled compiled = compile(graph, chip, options.compile);
  if (values.present()) {
    compiled.layers.front().values = values;
  }
  const std::vector<Tiling> tilings = tune(compiled.layers, chip);
  Program program(compiled.layers, tilings, chip, observers.progress);
  const std::vector<Activity> activities = run_chip(hardware, program, observers.probes);

  Result result;
  result.chip = chip_settings(chip);
  result.options = option_settings(options);
  result.chip_name = chip.name;
  result.workload_name = graph.name;
  result.batch = graph.batch;
  result.peak_hbm_bytes_per_second = hardware.ideal_memory() ? 0 : hardware.hbm.bandwidth.real();
  result.warnings = chip.warnings;
  result.warnings.insert(result.warnings.end(), graph.warnings.begin(), graph.warnings.end());
  result.warnings.insert(result.warnings.end(), compiled.warnings.begin(), compiled.warnings.end());
  add_costs(result, compiled.layers, tilings, activities, hardware);
  result.tokens_per_second = result.examples_per_second * static_cast<double>(graph.tokens) /
                             static_cast<double>(graph.batch);
  add_memory(result, graph, compiled.memory, hardware);
  return result;
}

}  // namespace

Result simulate_values(Graph graph, const BlockValues& values, const ChipConfig& chip,
                       const RunOptions& options, const RunObservers& observers) {
  try {
    return run(graph, values, chip, options, observers);
  } catch (const std::overflow_error& error) {
    throw InputError(graph.name, fmt::format("{}; make the workload smaller", error.what()));
  }
}

Result simulate(Graph graph, const ChipConfig& chip, const RunOptions& options,
                const RunObservers& observers) {
  return simulate_values(std::move(graph), {}, chip, options, observers);
}

Result simulate(const ChipConfig& chip, const RunOptions& options, const RunObservers& observers) {
  return simulate(load_workload(options.workload, options.shapes), chip, options, observers);
}

}  // namespace tpusim
