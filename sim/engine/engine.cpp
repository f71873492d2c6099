#include "sim/engine/engine.h"

#include <algorithm>

#include "models/base/integer.h"
#include "sim/engine/command_stream.h"

namespace tpusim {
namespace {

/// The forecast of the cycles that Probes::pulse counts.
double detailed_cycles(const ir::Program& program, const ir::ProgramCounts& counts,
                       const ChipSpec& chip) {
  double cycles = 1;
  for (const ir::Launch& launch : program.launches) {
    const Roofline roofline = roofline_of(launch, counts, chip);
    cycles += real(program.runs_of(launch)) *
              (chip.mxu.model == MxuModel::Timed ? roofline.memory : roofline.arrays);
  }
  return cycles;
}

/// Null if every step is to be simulated.
const SkipPolicy* skip_policy(const ir::ProgramCounts& counts, const ChipSpec& chip, Pace pace) {
  const bool is_long = !chip.is_detailed() && counts.commands > kMostCommandsSimulated;
  if (pace == Pace::EveryStep || (pace == Pace::Automatic && !is_long)) {
    return nullptr;
  }
  if (pace == Pace::Coarse) {
    return &kCoarseSkips;
  }
  return has_contention(counts, chip) ? &kCarefulSkips : &kExactSkips;
}

}  // namespace

EngineRun time_layers(const ir::Program& program, const ir::ProgramCounts& counts,
                      const ChipSpec& chip, const EngineOptions& options) {
  Probes probes = options.probes;
  if (options.progress && chip.is_detailed()) {
    probes.pulse = [&, all = detailed_cycles(program, counts, chip)](Cycles done) {
      options.progress(std::min(done.real() / all, 0.99));
    };
  }
  CommandStream stream(program, counts, chip, skip_policy(counts, chip, options.pace),
                       options.only_layers, probes.pulse ? nullptr : options.progress);
  EngineRun run{run_chip(program.hardware_in_use(chip), stream, probes)};
  if (FastForward* fast_forward = stream.fast_forward()) {
    for (Cycles* timestamp : options.timestamps) {
      *timestamp += fast_forward->skipped_before(*timestamp, run.layers);
    }
    run = {fast_forward->book(run.layers), fast_forward->has_skipped()};
  }
  run.layers.resize(program.layers.size());
  return run;
}

bool has_contention(const ir::ProgramCounts& counts, const ChipSpec& chip) {
  const CmemSpec shared = chip.shared_memory();
  const bool takes_time =
      !chip.ideal.on_chip &&
      (chip.dma.setup > Picoseconds(0) || !shared.read_bandwidth.is_unlimited() ||
       !shared.write_bandwidth.is_unlimited() || !chip.vmem.bandwidth.is_unlimited());
  const auto uses_shared_memory = [](const ir::KernelCounts& kernel) {
    return kernel.accesses.on_chip_bytes > Bytes(0);
  };
  return !chip.ideal_memory() || chip.has_path_to_hbm() || chip.has_few_banks() ||
         (takes_time && std::ranges::any_of(counts.kernels, uses_shared_memory));
}

std::vector<Cycles> streaming_cycles(const ir::Program& program, const ir::ProgramCounts& counts) {
  std::vector<Cycles> layers(program.layers.size());
  for (const ir::Launch& launch : program.launches) {
    Cycles most;
    for (const ir::Call& call : launch.calls) {
      most = std::max(most, counts.kernels[call.kernel].streaming);
    }
    layers[launch.layer] += Cycles(checked_mul(most.count(), program.runs_of(launch)));
  }
  return layers;
}

std::vector<Cycles> launch_cycles(const ir::Program& program, const ChipSpec& chip) {
  const Cycles each = Clock(chip.clock).cycle_at(chip.launch);
  std::vector<Cycles> layers(program.layers.size());
  for (const ir::Launch& launch : program.launches) {
    const int64_t first = &launch == program.launches.data() ? 1 : 0;
    layers[launch.layer] += each * (launch.dispatches ? program.runs_of(launch) : first);
  }
  return layers;
}

Cycles EngineRun::cycles() const {
  Cycles all;
  for (const Activity& layer : layers) {
    all += layer.cycles;
  }
  return all;
}

EngineRun run_on_chip(const ir::Program& program, const ir::ProgramCounts& counts,
                      const ChipSpec& chip, const EngineOptions& options) {
  const std::vector<Accesses> accesses = ir::count_layers(program, counts);
  const std::vector<Bytes> vmem = ir::vmem_in_use(program);
  EngineRun run = time_layers(program, counts, chip, options);
  const std::vector<Cycles> streaming = streaming_cycles(program, counts);
  // Fast-forward only estimates when the bytes moved, so they are scaled to their exact total.
  double counted = 0;
  double moved = 0;
  for (size_t at = 0; at < run.layers.size(); ++at) {
    counted += accesses[at].hbm_read_bytes.real() + accesses[at].hbm_write_bytes.real();
    moved += run.layers[at].hbm_bytes_moved;
  }
  for (size_t at = 0; at < run.layers.size(); ++at) {
    run.layers[at].hbm_bytes_moved *= moved > 0 ? counted / moved : 1;
    // An estimate must not leave a layer less time than its operands are counted to need.
    run.layers[at].cycles =
        std::max(run.layers[at].cycles, chip.ideal.arrays ? Cycles(0) : streaming[at]);
    run.layers[at].accesses = accesses[at];
    run.layers[at].vmem_peak_bytes = vmem[at];
  }
  return run;
}

Cycles trial_cycles(const ir::Program& program, const ChipSpec& chip) {
  const ChipSpec fast = chip.with_fast_models();
  return time_layers(program, ir::count_program(program, fast), fast, {}).cycles();
}

Roofline roofline_of(const ir::Launch& launch, const ir::ProgramCounts& counts,
                     const ChipSpec& chip) {
  double bytes = 0;
  for (const ir::Call& call : launch.calls) {
    const Accesses& accesses = counts.kernels[call.kernel].accesses;
    bytes += accesses.hbm_read_bytes.real() + accesses.hbm_write_bytes.real();
  }
  ir::for_each_multicast(launch, counts, [&](size_t parameter, size_t leader, size_t cores) {
    const ir::KernelCounts& kernel = counts.kernels[launch.calls[leader].kernel];
    bytes -= kernel.loads[parameter].from_hbm.real() * static_cast<double>(cores - 1);
  });
  const ir::KernelCounts& first = counts.kernels[launch.calls.front().kernel];
  return {chip.ideal_memory() ? 0 : bytes / chip.hbm.bandwidth.real() * chip.clock.real(),
          chip.ideal.arrays ? 0 : first.array_cycles, chip.ideal.vector ? 0 : first.vector_cycles};
}

}  // namespace tpusim
