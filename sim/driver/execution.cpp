#include "sim/driver/execution.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "models/base/integer.h"
#include "sim/config/memory_standards.h"
#include "sim/engine/accounting.h"
#include "sim/result/costing.h"
#include "sim/result/groups.h"

namespace tpusim {
namespace {

/// The figures of one layer, or the totals of several.
struct LayerSum {
  Activity activity;
  Account account;
  Work work;

  void add(const LayerSum& other) {
    activity.append(other.activity);
    account += other.account;
    work += other.work;
  }
};

/// No more MACs are useful than a layer's blocks multiply, whatever an edited program says.
std::vector<Work> useful_work(const ir::Program& program, const ir::ProgramCounts& counts,
                              const ChipSpec& chip) {
  std::vector<Work> work;
  for (const auto& [multiplied, block, rounds] : ir::count_products(program, counts)) {
    const ir::Layer& layer = program.layers[work.size()];
    double useful = layer.macs ? real(*layer.macs) : multiplied;
    useful *= layer.of_multiplied ? multiplied / real(*layer.of_multiplied) : 1;
    useful = block ? std::min(useful, multiplied) : useful;
    if (useful >= 0x1p63) {
      throw std::overflow_error("a count exceeds 2^63");
    }
    // A double does not hold every count, so one that is unchanged is taken as it was stated.
    const int64_t macs =
        layer.macs && useful == real(*layer.macs) ? *layer.macs : std::llround(useful);
    work.emplace_back(checked_mul(macs, rounds),
                      std::min(real(layer.recomputed_macs), multiplied) * real(rounds), block,
                      chip);
  }
  return work;
}

/// Shares `exposed` among the groups that use the host's link, or among the others. It goes by how
/// long the core waited for each or, if it never waited and lost the time to their traffic in HBM,
/// by how long each ran.
void add_exposed(std::vector<Cycles>& shares, const ir::Program& program,
                 std::vector<CollectiveTime> times, bool of_host, Cycles exposed) {
  for (const ir::NamedCollective& named : program.collectives) {
    if (named.collective.uses_host() != of_host) {
      times[named.collective.group] = {};
    }
  }
  const bool has_waited = std::ranges::any_of(
      times, [](const CollectiveTime& time) { return time.awaited > Cycles(0); });
  std::vector<Cycles> own(times.size());
  std::ranges::transform(times, own.begin(),
                         has_waited ? &CollectiveTime::awaited : &CollectiveTime::busy);
  if (std::ranges::any_of(own, [](Cycles time) { return time > Cycles(0); })) {
    apportion(own, exposed);
    std::ranges::transform(shares, own, shares.begin(), std::plus());
  }
}

std::vector<CollectivesResult> list_collectives(const ir::Program& program,
                                                std::vector<CollectiveTime> times,
                                                const PerCause<Cycles>& breakdown) {
  times.resize(program.collective_groups.size());
  std::vector<Cycles> shares(times.size());
  add_exposed(shares, program, times, /*of_host=*/false, breakdown[Cause::Interconnect]);
  add_exposed(shares, program, times, /*of_host=*/true, breakdown[Cause::Host]);

  std::vector<CollectivesResult> rows;
  for (const auto& [kind, axis] : program.collective_groups) {
    const size_t at = rows.size();
    rows.push_back({.kind = kind, .axis = axis, .busy = times[at].busy, .exposed = shares[at]});
  }
  for (const ir::NamedCollective& named : program.collectives) {
    const int64_t runs = program.runs_of(program.launches[named.launch]);
    CollectivesResult& row = rows[named.collective.group];
    row.count = checked_add(row.count, runs);
    row.bytes += named.collective.bytes() * runs;
  }
  std::ranges::stable_sort(rows, std::greater(), [](const CollectivesResult& row) {
    return std::pair(row.exposed, row.busy);
  });
  return rows;
}

std::vector<PerCause<Cycles>> core_breakdowns(const ir::Program& program,
                                              const std::vector<LayerSum>& layers, int64_t cores) {
  std::vector<size_t> cores_of_layer(layers.size());
  for (const ir::Launch& launch : program.launches) {
    cores_of_layer[launch.layer] = std::max(
        cores_of_layer[launch.layer],
        launch.calls.size() * static_cast<size_t>(program.kernels[launch.calls[0].kernel].cores));
  }
  std::vector<PerCause<Cycles>> breakdowns(static_cast<size_t>(cores));
  for (size_t at = 0; at < layers.size(); ++at) {
    for (size_t core = 0; core < cores_of_layer[at]; ++core) {
      breakdowns[core] += layers[at].account.breakdown;
    }
  }
  return breakdowns;
}

OpenSizes open_sizes(const std::vector<LayerSum>& layers) {
  OpenSizes sizes;
  for (const LayerSum& layer : layers) {
    sizes.on_chip_bytes = std::max(sizes.on_chip_bytes, layer.activity.vmem_peak_bytes);
    sizes.sparsity = std::ranges::min(sizes.sparsity, layer.work.skipped, {}, &Sparsity::density);
  }
  return sizes;
}

void add_costs(Result& result, const ir::Program& program, const std::vector<LayerSum>& layers,
               ChipConfig chip) {
  const Die& die = result.die = estimate_die(chip, open_sizes(layers));
  chip.hardware = program.hardware_in_use(chip.hardware);
  const auto cost_of = [&](const LayerSum& sum) {
    return make_cost(sum.activity, sum.account, sum.work, chip, die);
  };
  LayerSum all;
  PerPhase<LayerSum> phases;
  result.layers.resize(layers.size());
  for (size_t at = 0; at < layers.size(); ++at) {
    const ir::Layer& layer = program.layers[at];
    all.add(layers[at]);
    phases[layer.phase].add(layers[at]);
    LayerResult& row = result.layers[at];
    row.name = layer.name;
    row.op = layer.op;
    row.cost = cost_of(layers[at]);
    row.phase = layer.phase;
  }
  std::ranges::transform(phases.values, result.phases.values.begin(), cost_of);
  result.total = cost_of(all);
  result.collectives = list_collectives(program, all.activity.collectives, all.account.breakdown);
  result.cores = core_breakdowns(program, layers, chip.hardware.cores);
  result.peak_flops_per_second = all.work.peak_flops_per_second(chip.hardware);

  name_groups(result.layers);
  std::map<std::string_view, LayerSum> groups;
  for (size_t at = 0; at < layers.size(); ++at) {
    groups[result.layers[at].group].add(layers[at]);
  }
  for (const auto& [name, sum] : groups) {
    result.groups.push_back({std::string(name), cost_of(sum)});
  }
  std::ranges::stable_sort(result.groups, std::greater(),
                           [](const GroupResult& group) { return group.cost.cycles; });
}

RunOutline outline(const ir::Program& program, const ir::ProgramCounts& counts,
                   const ChipSpec& chip) {
  RunOutline outline;
  for (const ir::Tensor& tensor : program.tensors) {
    outline.tensor_names.push_back(tensor.name);
  }
  for (const ir::Layer& layer : program.layers) {
    outline.layer_names.push_back(layer.name);
  }
  double cycles = 0;
  for (const ir::Launch& launch : program.launches) {
    cycles += roofline_of(launch, counts, chip).cycles() * real(program.runs_of(launch));
  }
  outline.about_cycles = Cycles(static_cast<int64_t>(std::min(cycles, 0x1p62)));
  return outline;
}

}  // namespace

ChipConfig at_detail(ChipConfig chip, const RunOptions& options) {
  if (options.simulation.detail == Detail::Cycle) {
    chip.hardware = chip.hardware.with_clocked_models();
    check_chip(chip, "--detail cycle");
  }
  return chip;
}

// A loop's code is already on the chip, and a lone program first reads its code from HBM.
ChipSpec as_timed(ChipSpec chip, const CompileOptions& options) {
  if (options.timing == Timing::Lone) {
    chip.launch += chip.hbm_latency();
  } else if (options.timing == Timing::Kernel) {
    chip.launch = chip.host.dispatch = {};
  }
  return chip;
}

void execute(const ir::Program& program, const ChipConfig& chip, const RunOptions& options,
             const RunObservers& observers, std::optional<Simulation>& simulation, Result& result) {
  const ChipSpec hardware = as_timed(chip.hardware, options.compile);
  const Probes& probes = observers.probes;
  const bool is_watched =
      probes.grid != nullptr || (!probes.spans.empty() && observers.timestamps.empty());
  const bool exact = options.compile.exact || is_watched;
  const Pace pace = exact ? Pace::EveryStep : Pace::Automatic;
  // On the fast models, the account's replays take about as long as the run itself.
  const int64_t parts = options.takes_account && !hardware.is_detailed() ? 2 : 1;
  if (!simulation || simulation->hardware != hardware || simulation->pace != pace ||
      probes.has_observers()) {
    ir::ProgramCounts counts = ir::count_program(program, hardware);
    if (observers.starting) {
      observers.starting(outline(program, counts, hardware));
    }
    simulation.emplace(
        program, std::move(counts), hardware,
        EngineOptions{pace, probes, observers.timestamps, part_of(observers.progress, 0, parts)});
  }
  const ir::ProgramCounts& counts = simulation->counts;
  const EngineRun& run = simulation->run;
  if (options.takes_account && simulation->accounts.empty()) {
    simulation->accounts =
        take_account(program, counts, hardware, run, exact,
                     parts == 1 ? nullptr : part_of(observers.progress, 1, parts));
  }
  const std::vector<Account> accounts =
      options.takes_account ? simulation->accounts : matrix_accounts(program, counts);
  std::vector<LayerSum> layers;
  layers.reserve(accounts.size());
  for (const Work& work : useful_work(program, counts, hardware)) {
    layers.push_back({run.layers[layers.size()], accounts[layers.size()], work});
  }

  result.chip = chip_settings(chip);
  result.chip_name = chip.name;
  result.peak_hbm_bytes_per_second = hardware.ideal_memory() ? 0 : hardware.hbm.bandwidth.real();
  result.fast_forwarded = run.fast_forwarded;
  result.timeline = simulation->timeline;
  add_costs(result, program, layers, chip);
}

void add_rates(Result& result, int64_t rounds, int64_t tokens, const JobOptions& job,
               const ChipConfig& chip) {
  result.examples_per_step = checked_mul(result.batch, rounds);
  if (result.total.seconds > 0) {
    result.examples_per_second = real(result.examples_per_step) / result.total.seconds;
    result.tokens_per_second = result.examples_per_second * real(tokens) / real(result.batch);
  }
  result.job =
      estimate_job({result.total.seconds, result.examples_per_step, result.mesh.replicas(),
                    result.mesh.devices(), result.memory.host_data.batch.real() * real(rounds),
                    tokens / result.batch},
                   job, chip);
  if (result.job && (!result.memory.fits || result.memory.host_runs_out())) {
    result.job->cost = std::numeric_limits<double>::quiet_NaN();
  }
}

std::vector<std::string> size_warnings(const MemoryResult& memory, const Die& die,
                                       const ChipConfig& chip) {
  std::vector<std::string> warnings;
  if (!memory.fits) {
    warnings.push_back(fmt::format(
        "the model needs {:.2f} GiB of {} and the chip has {:.2f} GiB; it is timed as if it fitted",
        memory.peak_bytes.real() / 0x1p30, memory_name(chip),
        memory.capacity_bytes.real() / 0x1p30));
  }
  if (std::optional<std::string> too_large = reticle_warning(die)) {
    warnings.push_back(*std::move(too_large));
  }
  return warnings;
}

Setup hardware_setup(const ChipConfig& chip, DataType type) {
  const MxuSpec& mxu = chip.hardware.mxu;
  return {.precision = std::string(kDataTypeNames[type]),
          .cores = chip.hardware.cores,
          .arrays = mxu.exist() ? fmt::format("{} MXU{} of {}x{}", mxu.count,
                                              mxu.count > 1 ? "s" : "", mxu.rows, mxu.cols)
                                : "no MXU",
          .is_integer = !is_floating(mxu.multiplied_type(type)),
          .memory = std::string(memory_name(chip)),
          .has_dram_commands = chip.hardware.hbm.model == HbmModel::Command};
}

}  // namespace tpusim
