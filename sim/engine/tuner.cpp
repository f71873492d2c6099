#include "sim/engine/tuner.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "models/chip/chip.h"
#include "models/numerics/clock.h"
#include "sim/compiler/program.h"
#include "sim/compiler/tiler.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr double kMaxSteps = 1e9;
/// A layer is worth trials from this share of the run on.
constexpr double kTrialShare = 0.1;
constexpr size_t kTrials = 32;
/// A tiling whose forecast is this much worse than the best one's does not win a trial.
constexpr double kTrialMargin = 1.15;
/// All trials of one layer together take at most this many steps.
constexpr int64_t kTrialSteps = 8192;

bool same_work(const Layer& a, const Layer& b) {
  const auto same_streams = [](const std::vector<Stream>& x, const std::vector<Stream>& y) {
    return std::ranges::equal(x, y, {}, &Stream::bytes, &Stream::bytes);
  };
  return a.nest == b.nest &&
         std::ranges::equal(a.stages.values, b.stages.values, [&](const Stage& x, const Stage& y) {
           return x.work == y.work && same_streams(x.reads, y.reads) &&
                  same_streams(x.writes, y.writes);
         });
}

/// For each layer, the first that has the same work.
std::vector<size_t> first_of_kind(const std::vector<Layer>& layers) {
  std::map<std::pair<int64_t, Bytes>, std::vector<size_t>> buckets;
  std::vector<size_t> first;
  for (const Layer& layer : layers) {
    std::vector<size_t>& bucket = buckets[{layer.macs, layer.stages[Side::Out].streamed_bytes()}];
    const auto found =
        std::ranges::find_if(bucket, [&](size_t other) { return same_work(layer, layers[other]); });
    first.push_back(found == bucket.end() ? bucket.emplace_back(first.size()) : *found);
  }
  return first;
}

Tiling fastest_on_trial(Layer layer, ChipConfig chip) {
  layer.values = {};
  chip.hardware.mxu.model = MxuModel::Timed;
  if (!chip.hardware.ideal_memory()) {
    chip.hardware.hbm.model = HbmModel::Transfer;
  }
  const std::vector<Tiling> candidates = best_tilings(layer, chip, kTrials);
  const Tiling* best = &candidates.front();
  std::optional<Cycles> best_cycles;
  int64_t budget = kTrialSteps;
  for (const Tiling& tiling : candidates) {
    if (tiling.estimated_cycles > kTrialMargin * candidates.front().estimated_cycles ||
        (tiling.steps > budget && !best_cycles)) {
      break;
    }
    if (tiling.steps > budget) {
      continue;
    }
    budget -= tiling.steps;
    Program program({&layer, 1}, {&tiling, 1}, chip);
    const Cycles cycles = run_chip(chip.hardware, program).front().cycles();
    if (!best_cycles || cycles < *best_cycles) {
      best = &tiling;
      best_cycles = cycles;
    }
  }
  return *best;
}

}  // namespace

std::vector<Tiling> tune(const std::vector<Layer>& layers, const ChipConfig& chip) {
  const std::vector<size_t> first = first_of_kind(layers);
  std::vector<Tiling> tilings;
  double total_cycles = 0;
  double total_steps = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    tilings.push_back(first[i] == i ? best_tilings(layers[i], chip, 1).front() : tilings[first[i]]);
    total_cycles += tilings[i].estimated_cycles;
    total_steps += static_cast<double>(tilings[i].steps);
    if (total_steps > kMaxSteps) {
      throw InputError(fmt::format("layer '{}'", layers[i].name),
                       fmt::format("the run would take more than the limit of {:.0f} blocks; "
                                   "make the workload smaller or vmem.capacity larger",
                                   kMaxSteps));
    }
  }
  // Refuses now what would overflow the simulated time later.
  static_cast<void>(Clock(chip.hardware.clock)
                        .edge(Cycles(static_cast<int64_t>(std::min(total_cycles, 0x1p62)))));
  for (size_t i = 0; i < layers.size(); ++i) {
    if (first[i] != i) {
      tilings[i] = tilings[first[i]];
    } else if (tilings[i].estimated_cycles >= kTrialShare * total_cycles) {
      tilings[i] = fastest_on_trial(layers[i], chip);
    }
  }
  return tilings;
}

}  // namespace tpusim
