#include "sim/compiler/tuning/tuner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "models/base/clock.h"
#include "models/chip/chip.h"
#include "sim/compiler/lowering/program.h"
#include "sim/compiler/tiling/tiling.h"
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

bool same_work(const Stage& a, const Stage& b) {
  return a.work == b.work &&
         std::ranges::equal(a.reads, b.reads, {}, &Stream::bytes, &Stream::bytes) &&
         std::ranges::equal(a.writes, b.writes, {}, &Stream::bytes, &Stream::bytes);
}

bool same_work(const MatrixTask& a, const MatrixTask& b) {
  return a.nest == b.nest && a.on_vector_unit.has_value() == b.on_vector_unit.has_value() &&
         std::ranges::all_of(kSides,
                             [&](Side side) { return same_work(a.stages[side], b.stages[side]); });
}

/// A choice for each kind of work, made when the first task of that kind is met.
template <typename Choice>
class ChoiceByWork {
 public:
  template <typename Choose>
  Choice operator()(const Layer& layer, const Task& task, const Choose& choose) {
    const auto* matrix = std::get_if<MatrixTask>(&task);
    const Stage* stage = matrix ? &matrix->stages[Side::Out] : std::get_if<Stage>(&task);
    if (stage == nullptr) {
      return choose();
    }
    auto& bucket = buckets_[{matrix ? matrix->nest.extents() : AxisValues{},
                             stage->streamed_bytes(), layer.cores.size()}];
    for (const auto& [other, choice] : bucket) {
      if (matrix ? same_work(*matrix, std::get<MatrixTask>(*other))
                 : same_work(*stage, std::get<Stage>(*other))) {
        return choice;
      }
    }
    return bucket
        .emplace_back(&task, located([&] { return fmt::format("layer '{}'", layer.name); }, choose))
        .second;
  }

 private:
  std::map<std::tuple<AxisValues, Bytes, size_t>, std::vector<std::pair<const Task*, Choice>>>
      buckets_;
};

double estimated_cycles(const std::vector<Layer>& layers) {
  double cycles = 0;
  for (const Layer& layer : layers) {
    cycles += layer.cores[0].tiling.estimated_cycles;
  }
  return cycles;
}

/// A core's task is tried beside copies of itself, which contend for HBM as its fellows will.
Tiling fastest_on_trial(Task task, size_t cores, ChipConfig chip, double share) {
  if (auto* matrix = std::get_if<MatrixTask>(&task)) {
    matrix->values = {};
  }
  chip.hardware.mxu.model = MxuModel::Timed;
  if (!chip.hardware.ideal_memory()) {
    chip.hardware.hbm.model = HbmModel::Transfer;
  }
  // Trials start a row cycle late, lest a tiling win by slipping in just before a refresh.
  chip.hardware.launch += chip.hardware.hbm.timing.ras + chip.hardware.hbm.timing.rp;
  const std::vector<Tiling> candidates =
      best_tilings(task, cores, chip, static_cast<size_t>(std::ceil(kTrials * share * share)));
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
    const Layer trial{.cores = std::vector<CoreTask>(cores, {task, tiling})};
    Program program({&trial, 1}, chip);
    const Cycles cycles = run_chip(chip.hardware, program).front().cycles();
    if (!best_cycles || cycles < *best_cycles) {
      best = &tiling;
      best_cycles = cycles;
    }
  }
  return *best;
}

}  // namespace

void choose_units(std::vector<Layer>& layers, const ChipConfig& chip) {
  ChoiceByWork<bool> on_vector_unit;
  std::vector<Layer*> moved;
  for (Layer& layer : layers) {
    const auto cycles = [&](const Task& task) {
      return best_tilings(task, layer.cores.size(), chip, 1).front().estimated_cycles;
    };
    const MatrixTask* task = layer.matrix();
    if (task && task->on_vector_unit && on_vector_unit(layer, layer.cores[0].task, [&] {
          return cycles(*task) > cycles(*task->on_vector_unit);
        })) {
      moved.push_back(&layer);
    }
  }
  for (Layer* layer : moved) {
    for (CoreTask& core : layer->cores) {
      core.task = Stage(*std::get<MatrixTask>(core.task).on_vector_unit);
    }
  }
}

void choose_tilings(std::vector<Layer>& layers, const ChipConfig& chip) {
  ChoiceByWork<Tiling> tiling_of;
  double steps = 0;
  for (Layer& layer : layers) {
    for (CoreTask& core : layer.cores) {
      core.tiling = tiling_of(layer, core.task, [&] {
        return best_tilings(core.task, layer.cores.size(), chip, 1).front();
      });
      steps += real(core.tiling.steps) * real(layer.runs);
      require(steps <= kMaxSteps,
              "layer '{}': the run would take more than the limit of {:.0f} blocks; make the "
              "workload smaller or vmem.capacity larger",
              layer.name, kMaxSteps);
    }
  }
  // Refuses now what would overflow the simulated time later.
  static_cast<void>(
      Clock(chip.hardware.clock)
          .edge(Cycles(static_cast<int64_t>(std::min(estimated_cycles(layers), 0x1p62)))));
}

void autotune(std::vector<Layer>& layers, const ChipConfig& chip) {
  const double total = estimated_cycles(layers);
  ChoiceByWork<Tiling> tiling_of;
  for (Layer& layer : layers) {
    for (CoreTask& core : layer.cores) {
      if (const double share = core.tiling.estimated_cycles / total; share >= kTrialShare) {
        core.tiling = tiling_of(layer, core.task, [&] {
          return fastest_on_trial(core.task, layer.cores.size(), chip, std::min(share, 1.0));
        });
      }
    }
  }
}

}  // namespace tpusim
