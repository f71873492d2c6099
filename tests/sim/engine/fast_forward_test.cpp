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

Activity total_of(const std::vector<Activity>& layers) {
  Activity total;
  for (const Activity& layer : layers) {
    total.append(layer);
  }
  return total;
}

/// The largest difference between two shares of the same cause.
template <typename Parts>
double share_error(const Parts& a, const Parts& b) {
  const auto share = [](const Parts& parts, size_t at) {
    return parts.values[at].real() /
           std::accumulate(parts.values.begin(), parts.values.end(), Cycles(0)).real();
  };
  double worst = 0;
  for (size_t at = 0; at < a.values.size(); ++at) {
    worst = std::max(worst, std::abs(share(a, at) - share(b, at)));
  }
  return worst;
}

void expect_sound_layers(const std::vector<Activity>& fast, const std::vector<Activity>& exact) {
  for (size_t at = 0; at < fast.size(); ++at) {
    for (size_t core = 0; core < exact[at].cores.size(); ++core) {
      ASSERT_EQ(fast[at].cores.at(core)[Cause::Matrix], exact[at].cores[core][Cause::Matrix])
          << "layer " << at;
    }
    const auto& path = fast[at].critical_path.values;
    ASSERT_EQ(std::accumulate(path.begin(), path.end(), Cycles(0)), fast[at].cycles());
    const MemoryStalls& stalls = fast[at].memory_stalls;
    ASSERT_EQ(stalls.latency + stalls.bandwidth, fast[at].breakdown[Cause::Memory]);
  }
}

// TPUSIM_SEEDS=N tries that many, and prints the worst.
TEST(FastForward, CountsTheMatrixCyclesAndKeepsToTheExactTime) {
  constexpr int64_t kMostCommands = 1'600'000;
  const char* wanted = std::getenv("TPUSIM_SEEDS");
  const uint64_t seeds = wanted == nullptr ? 80 : std::stoull(wanted);
  int long_runs = 0;
  double worst_cycles = 0;
  double worst_share = 0;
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
    const auto run_at = [&](Pace pace) {
      return run_on_chip(program, counts, chip.hardware, {pace}).layers;
    };
    const std::vector<Activity> each_fast = run_at(Pace::FastForward);
    const std::vector<Activity> each_exact = run_at(Pace::EveryStep);
    expect_sound_layers(each_fast, each_exact);
    if (counts.commands > kMostCommandsSimulated) {
      const Activity fast = total_of(each_fast);
      const Activity exact = total_of(each_exact);
      const double cycles = std::abs(fast.cycles().real() / exact.cycles().real() - 1);
      const double share = std::max(share_error(fast.breakdown, exact.breakdown),
                                    share_error(fast.critical_path, exact.critical_path));
      EXPECT_LE(cycles, 0.005);
      EXPECT_LE(share, 0.02);
      long_runs += fast.cycles() != exact.cycles() ? 1 : 0;
      worst_cycles = std::max(worst_cycles, cycles);
      worst_share = std::max(worst_share, share);
    }
  }
  EXPECT_GE(long_runs, 5);
  std::cout << fmt::format(
      "{} runs were inexact, by at most {:.3f}% in cycles and {:.4f} in a share\n", long_runs,
      100 * worst_cycles, worst_share);
}

}  // namespace
}  // namespace tpusim
