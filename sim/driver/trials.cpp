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
std::optional<Mapping> fastest_on_trial(const Layer& layer, ChipConfig chip, double share) {
  // Trials start a row cycle late, lest a mapping win by slipping in just before a refresh.
  chip.hardware.launch += chip.hardware.hbm.timing.ras + chip.hardware.hbm.timing.rp;
  Task alone = layer.task;
  for_each_stream(alone, [](Stream& stream) { stream.written_by = -1; });
  const double effort = share * share;
  auto budget = static_cast<int64_t>(kTrialSteps * effort);
  if (layer.cores[0].tiling.steps > budget) {
    return std::nullopt;
  }
  const double forecast = std::ranges::max(layer.cores, {}, [](const CoreTask& core) {
                            return core.tiling.estimated_cycles;
                          }).tiling.estimated_cycles;
  std::optional<Mapping> best;
  Cycles best_cycles;
  for (Mapping& mapping :
       search_mappings(alone, chip, scratch_room(chip, layer.kept.vmem),
                       static_cast<size_t>(std::ceil(kTrials * effort)), kTrialMargin * forecast)
           .found) {
    const double least = mapping.tilings[0].demand.core +
                         Clock(chip.hardware.clock).cycle_at(chip.hardware.launch).real();
    if (mapping.tilings[0].steps <= budget &&
        (!best || least * kWorthATrial < best_cycles.real())) {
      budget -= mapping.tilings[0].steps;
      const Layer trial{.cores = mapping.apply(alone)};
      if (const Cycles cycles = trial_cycles({&trial, 1}, chip); !best || cycles < best_cycles) {
        best = std::move(mapping);
        best_cycles = cycles;
      }
    }
  }
  return best;
}

}  // namespace

Cycles trial_cycles(std::span<const Layer> layers, const ChipConfig& chip) {
  return trial_cycles(lower(layers, chip), chip.hardware);
}

bool is_quick_to_try(std::span<const Layer> layers) {
  int64_t steps = 0;
  for (const Layer& layer : layers) {
    for (const CoreTask& core : layer.cores) {
      steps += core.tiling.steps * layer.runs;
    }
    if (const auto* exchange = std::get_if<ExchangeTask>(&layer.cores[0].task)) {
      for (const std::vector<RingStep>& ring : exchange->collective.rings) {
        for (const RingStep& step : ring) {
          steps += step.chunks() * layer.runs;
        }
      }
    }
  }
  return steps <= kMostStepsOfTrial;
}

std::map<size_t, Mapping> tune_layers(const std::vector<Layer>& layers, const ChipConfig& chip) {
  const double total = estimated_cycles(layers);
  std::map<size_t, Mapping> tuned;
  for (size_t at = 0; at < layers.size(); ++at) {
    const Layer& layer = layers[at];
    const double share = layer.cores[0].tiling.estimated_cycles * real(layer.runs) / total;
    if (share >= kTrialShare) {
      if (std::optional<Mapping> best = fastest_on_trial(layer, chip, share)) {
        tuned.emplace(at, std::move(*best));
      }
    }
  }
  return tuned;
}

}  // namespace tpusim
