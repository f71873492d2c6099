// The account against whole replays of every step, on chips with ideal parts.
#include "sim/engine/accounting.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numeric>

#include "sim/program/text/program_file.h"
#include "sim/support/error.h"
#include "tests/support/seeded_runs.h"

namespace tpusim {
namespace {

/// The shares that real replays give. A step that makes the run longer has saved nothing.
PerCause<Cycles> replayed_shares(const ir::Program& program, const ir::ProgramCounts& counts,
                                 ChipSpec chip, Cycles left) {
  PerCause<Cycles> shares;
  const auto step = [&](Cause cause) {
    const Cycles cycles = run_on_chip(program, counts, chip, {Pace::EveryStep}).cycles();
    shares[cause] = std::max(Cycles(0), left - cycles);
    left -= shares[cause];
  };
  chip.ideal.links = true;
  step(Cause::Interconnect);
  chip.hbm.model = HbmModel::Ideal;
  step(Cause::Memory);
  chip.ideal.on_chip = true;
  step(Cause::OnChip);
  chip.ideal.vector = true;
  step(Cause::Vector);
  chip.ideal.fill_drain = true;
  step(Cause::FillDrain);
  chip.launch = {};
  step(Cause::Launch);
  shares[Cause::Matrix] = left;
  return shares;
}

/// The most that a real replay saves with one part ideal.
Cycles largest_saving(const ir::Program& program, const ir::ProgramCounts& counts,
                      const ChipSpec& chip, Cycles cycles) {
  std::array<ChipSpec, 5> chips{chip, chip, chip, chip, chip};
  chips[0].hbm.model = HbmModel::Ideal;
  chips[1].ideal.links = chips[2].ideal.on_chip = chips[3].ideal.vector = chips[4].ideal.arrays =
      true;
  Cycles most;
  for (const ChipSpec& ideal : chips) {
    most = std::max(most, cycles - time_layers(program, counts, ideal, {Pace::EveryStep}).cycles());
  }
  return most;
}

template <typename Parts>
void expect_parts_of(Cycles whole, const Parts& parts) {
  EXPECT_EQ(std::accumulate(parts.begin(), parts.end(), Cycles(0)), whole);
  EXPECT_GE(std::ranges::min(parts), Cycles(0));
}

/// Also checks that each layer's account adds up.
Account accounted(const ir::Program& program, const ir::ProgramCounts& counts, const ChipSpec& chip,
                  const EngineRun& run, bool exact) {
  Account total;
  for (size_t at = 0; const Account& layer : take_account(program, counts, chip, run, exact)) {
    const MemoryStalls& stalls = layer.memory_stalls;
    expect_parts_of(run.layers[at++].cycles, layer.breakdown.values);
    expect_parts_of(layer.breakdown[Cause::Memory], stalls.awaiting.values);
    expect_parts_of(layer.breakdown[Cause::Memory], std::array{stalls.latency, stalls.bandwidth});
    EXPECT_LE(layer.weight_load, layer.breakdown[Cause::FillDrain]);
    total += layer;
  }
  return total;
}

TEST(Account, EachShareEqualsItsReplay) {
  constexpr int64_t kMostCommands = 400'000;
  const uint64_t seeds = seed_count(48);
  uint64_t runs = 0;
  uint64_t long_runs = 0;
  double worst = 0;
  double worst_saving = 0;
  for (uint64_t seed = 0; seed < seeds; ++seed) {
    const SeededRun run = draw_run(seed);
    SCOPED_TRACE(fmt::format("seed {}: {} on {} with {}", seed, run.graph.name, run.chip,
                             fmt::join(run.keys, ", ")));
    const ChipConfig config = load_chip(run.chip, run.keys);
    const ChipSpec& chip = config.hardware;
    ir::Program program;
    try {
      const std::string text = compile_to_text(run.graph, config, {.compile = run.options}).text;
      program = ir::parse_program(text, "p").program;
    } catch (const InputError&) {
      continue;  // The seed's VMEM is too small for its workload.
    }
    const ir::ProgramCounts counts = ir::count_program(program, chip);
    if (counts.commands > kMostCommands) {
      continue;
    }
    const auto run_at = [&](Pace pace) {
      return run_on_chip(program, counts, chip, {pace, {.watches_waits = true}});
    };
    const EngineRun exact = run_at(Pace::EveryStep);
    const PerCause<Cycles> replayed = replayed_shares(program, counts, chip, exact.cycles());
    const PerCause<Cycles> of_exact = accounted(program, counts, chip, exact, true).breakdown;
    const Account usual = accounted(program, counts, chip, run_at(Pace::Automatic), false);
    const bool is_long = counts.commands > kMostCommandsSimulated;
    for (size_t cause = 0; cause < replayed.values.size(); ++cause) {
      SCOPED_TRACE(kCauseNames.values[cause]);
      EXPECT_EQ(of_exact.values[cause].count(), replayed.values[cause].count());
      const double error =
          std::abs((usual.breakdown.values[cause] - replayed.values[cause]).real()) /
          exact.cycles().real();
      EXPECT_LE(error, is_long ? 0.005 : 0);
      worst = std::max(worst, error);
    }
    const Cycles saving = largest_saving(program, counts, chip, exact.cycles());
    const double saving_error =
        std::abs((std::ranges::max(usual.savings.values) - saving).real()) / exact.cycles().real();
    EXPECT_LE(saving_error, 0.02);
    worst_saving = std::max(worst_saving, saving_error);
    ++runs;
    long_runs += is_long ? 1 : 0;
  }
  // CI tries 160 seeds.
  EXPECT_GE(runs, std::max<uint64_t>(seeds / 2, seeds >= 160 ? 100 : 0));
  EXPECT_GE(long_runs, seeds / 32);
  std::cout << fmt::format(
      "{} runs, {} of them long. At worst, a share is off by {:.3f}% of the cycles, and the "
      "largest "
      "saving by {:.2f}%\n",
      runs, long_runs, 100 * worst, 100 * worst_saving);
}

}  // namespace
}  // namespace tpusim
