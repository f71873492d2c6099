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

/// The layers' time, without their counts.
EngineRun time_layers(const ir::Program& program, const ir::ProgramCounts& counts,
                      const ChipSpec& chip, const EngineOptions& options) {
  const bool skips = options.pace == Pace::FastForward ||
                     (options.pace == Pace::Automatic && !chip.is_detailed() &&
                      counts.commands > kMostCommandsSimulated);
  Probes probes = options.probes;
  if (options.progress && chip.is_detailed()) {
    probes.pulse = [&, all = detailed_cycles(program, counts, chip)](Cycles done) {
      options.progress(std::min(done.real() / all, 0.99));
    };
  }
  CommandStream stream(program, counts, chip, skips, probes.pulse ? nullptr : options.progress);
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

}  // namespace

Cycles EngineRun::cycles() const {
  Cycles all;
  for (const Activity& layer : layers) {
    all += layer.cycles();
  }
  return all;
}

EngineRun run_on_chip(const ir::Program& program, const ir::ProgramCounts& counts,
                      const ChipSpec& chip, const EngineOptions& options) {
  const std::vector<Accesses> accesses = ir::count_layers(program, counts);
  const std::vector<Bytes> vmem = ir::vmem_in_use(program);
  EngineRun run = time_layers(program, counts, chip, options);
  for (size_t at = 0; at < run.layers.size(); ++at) {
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
  const ir::KernelCounts& first = counts.kernels[launch.calls.front().kernel];
  return {chip.ideal_memory() ? 0 : bytes / chip.hbm.bandwidth.real() * chip.clock.real(),
          first.array_cycles, first.vector_cycles};
}

}  // namespace tpusim
