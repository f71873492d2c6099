#include "sim/driver/simulation.h"

#include <utility>

namespace tpusim {

Simulation::Simulation(const ir::Program& program, ir::ProgramCounts program_counts,
                       const ChipSpec& chip, EngineOptions options)
    : hardware(chip), pace(options.pace), counts(std::move(program_counts)) {
  TimelineRecorder recorder;
  options.probes.spans.push_back(&recorder);
  options.probes.watches_waits = true;
  run = run_on_chip(program, counts, hardware, options);
  timeline = run.fast_forwarded ? timeline_of(run.layers) : recorder.timeline();
}

}  // namespace tpusim
