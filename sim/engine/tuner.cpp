#include "sim/engine/tuner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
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
/// The effort for a layer that is the whole run. It falls with the square of the share.
constexpr double kTrials = 96;
constexpr double kTrialSteps = 8192;
/// A tiling whose forecast is this much worse than the best one's does not win a trial.
constexpr double kTrialMargin = 1.15;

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

void move_to_vector_unit(Layer& layer) {
  layer.nest.reset();
  layer.stages = {};
  layer.stages[Side::Out] = *layer.on_vector_unit;
}

Tiling best_on_either_unit(Layer& layer, const ChipConfig& chip) {
  const Tiling tiling = best_tilings(layer, chip, 1).front();
  if (layer.on_vector_unit) {
    Layer other = layer;
    move_to_vector_unit(other);
    if (const Tiling streamed = best_tilings(other, chip, 1).front();
        streamed.estimated_cycles < tiling.estimated_cycles) {
      layer = std::move(other);
      return streamed;
    }
  }
  return tiling;
}

Tiling fastest_on_trial(Layer layer, ChipConfig chip, double share) {
  layer.values = {};
  layer.runs = 1;
  chip.hardware.mxu.model = MxuModel::Timed;
  if (!chip.hardware.ideal_memory()) {
    chip.hardware.hbm.model = HbmModel::Transfer;
  }
  // Trials start a row cycle late, lest a tiling win by slipping in just before a refresh.
  chip.hardware.launch += chip.hardware.hbm.timing.ras + chip.hardware.hbm.timing.rp;
  const std::vector<Tiling> candidates =
      best_tilings(layer, chip, static_cast<size_t>(std::ceil(kTrials * share * share)));
  const Tiling* best = &candidates.front();
  std::optional<Cycles> best_cycles;
  auto budget = static_cast<int64_t>(kTrialSteps * share * share);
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

std::vector<Tiling> tune(std::vector<Layer>& layers, const ChipConfig& chip) {
  const std::vector<size_t> first = first_of_kind(layers);
  std::vector<Tiling> tilings;
  double total_cycles = 0;
  double total_steps = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    tilings.push_back(first[i] == i ? best_on_either_unit(layers[i], chip) : tilings[first[i]]);
    if (layers[i].nest && !layers[first[i]].nest) {
      move_to_vector_unit(layers[i]);
    }
    total_cycles += tilings[i].estimated_cycles;
    total_steps += static_cast<double>(tilings[i].steps) * static_cast<double>(layers[i].runs);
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
    } else if (const double share = tilings[i].estimated_cycles / total_cycles;
               share >= kTrialShare) {
      tilings[i] = fastest_on_trial(layers[i], chip, share);
    }
  }
  return tilings;
}

}  // namespace tpusim
