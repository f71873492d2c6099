#include "sim/driver/trials.h"

#include <algorithm>
#include <cmath>

#include "models/base/clock.h"
#include "sim/compiler/lowering/lowering.h"
#include "sim/engine/engine.h"

namespace tpusim {
namespace {

constexpr int64_t kMostStepsOfTrial = 100'000;

/// A layer gets trials if it takes at least this share of the run.
constexpr double kTrialShare = 0.1;
/// The most trials, and the most steps in all of them, for a layer that is the whole run. Both fall
/// with the square of the layer's share.
constexpr double kTrials = 96;
constexpr double kTrialSteps = 8192;
/// A mapping whose forecast is this much worse than the best one's does not win a trial.
constexpr double kTrialMargin = 1.15;

/// A mapping is not tried unless it could gain this much on ideal memory.
constexpr double kWorthATrial = 1.01;

/// The layer's fastest mapping in trial runs, or nothing if no mapping is quick enough to try.
std::optional<Mapping> fastest_on_trial(const MappedLayer& layer, ChipConfig chip, double share) {
  // Trials start a row cycle late, lest a mapping win by slipping in just before a refresh.
  chip.hardware.launch += chip.hardware.hbm.timing.ras + chip.hardware.hbm.timing.rp;
  const double effort = share * share;
  auto budget = static_cast<int64_t>(kTrialSteps * effort);
  if (layer.cores[0].tiling.steps > budget) {
    return std::nullopt;
  }
  const double forecast = std::ranges::max(layer.cores, {}, [](const CoreTask& core) {
                            return core.tiling.estimated_cycles;
                          }).tiling.estimated_cycles;
  std::optional<Mapping> best;
  double best_cycles = 0;
  for (Mapping& mapping :
       search_mappings(layer.task, chip, scratch_room(chip, layer.kept.vmem),
                       static_cast<size_t>(std::ceil(kTrials * effort)), kTrialMargin * forecast)
           .found) {
    const double least = mapping.tilings[0].demand.core +
                         Clock(chip.hardware.clock).cycle_at(chip.hardware.launch).real();
    if (mapping.tilings[0].steps <= budget && (!best || least * kWorthATrial < best_cycles)) {
      budget -= mapping.tilings[0].steps;
      const ScheduledLayer trial({{{.task = layer.task}}, mapping.apply(layer.task)}, 0);
      if (const double cycles = trial_cycles({&trial, 1}, chip).real() +
                                kWeightOfTraffic * mapping.tilings[0].demand.memory;
          !best || cycles < best_cycles) {
        best = std::move(mapping);
        best_cycles = cycles;
      }
    }
  }
  return best;
}

}  // namespace

Cycles trial_cycles(std::span<const ScheduledLayer> layers, const ChipConfig& chip) {
  return trial_cycles(lower(layers, chip), chip.hardware);
}

bool is_quick_to_try(std::span<const ScheduledLayer> layers) {
  int64_t steps = 0;
  for (const ScheduledLayer& layer : layers) {
    for (const CoreTask& core : layer.cores) {
      steps += core.tiling.steps * layer.runs;
    }
    if (const LayerCollective* own = layer.task->collective()) {
      steps += own->collective.chunks() * layer.runs;
    }
  }
  return steps <= kMostStepsOfTrial;
}

std::map<size_t, Mapping> tune_layers(const std::vector<MappedLayer>& layers,
                                      const ChipConfig& chip) {
  const double total = estimated_cycles(layers);
  std::map<size_t, Mapping> tuned;
  for (size_t at = 0; at < layers.size(); ++at) {
    const MappedLayer& layer = layers[at];
    const double share = layer.estimated_cycles() / total;
    if (share >= kTrialShare) {
      if (std::optional<Mapping> best = fastest_on_trial(layer, chip, share)) {
        tuned.emplace(at, std::move(*best));
      }
    }
  }
  return tuned;
}

}  // namespace tpusim
