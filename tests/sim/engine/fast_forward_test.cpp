// The short cut against the simulation of every step.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <iostream>

#include "sim/engine/engine.h"
#include "sim/program/text/program_file.h"
#include "sim/support/error.h"
#include "tests/support/seeded_runs.h"

namespace tpusim {
namespace {

TEST(FastForward, KeepsToTheExactTime) {
  constexpr int64_t kMostCommands = 1'600'000;
  const uint64_t seeds = seed_count(80);
  int long_runs = 0;
  double worst_cycles = 0;
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    const SeededRun run = draw_run(seed);
    SCOPED_TRACE(fmt::format("seed {}: {} on {} with {}", seed, run.graph.name, run.chip,
                             fmt::join(run.keys, ", ")));
    const ChipConfig chip = load_chip(run.chip, run.keys);
    std::string text;
    try {
      text = compile_to_text(run.graph, chip, {.compile = run.options}).text;
    } catch (const InputError&) {
      continue;  // The seed's VMEM is too small for its workload.
    }
    const ir::Program program = ir::parse_program(text, "p").program;
    const ir::ProgramCounts counts = ir::count_program(program, chip.hardware);
    if (counts.commands > kMostCommands) {
      continue;
    }
    const EngineRun fast = run_on_chip(program, counts, chip.hardware, {Pace::FastForward});
    const EngineRun exact = run_on_chip(program, counts, chip.hardware, {Pace::EveryStep});
    const std::vector<Cycles> streaming = streaming_cycles(program, counts);
    for (size_t at = 0; at < streaming.size(); ++at) {
      ASSERT_GE(fast.layers[at].cycles, streaming[at]) << "layer " << at;
    }
    if (counts.commands > kMostCommandsSimulated) {
      const double error = std::abs(fast.cycles().real() / exact.cycles().real() - 1);
      EXPECT_LE(error, 0.005);
      long_runs += error > 0 ? 1 : 0;
      worst_cycles = std::max(worst_cycles, error);
    }
  }
  EXPECT_GE(long_runs, 5);
  std::cout << fmt::format("{} runs were inexact, by at most {:.3f}%\n", long_runs,
                           100 * worst_cycles);
}

}  // namespace
}  // namespace tpusim
