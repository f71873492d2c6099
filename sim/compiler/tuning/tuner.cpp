#include "sim/compiler/tuning/tuner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "models/base/clock.h"
#include "models/chip/chip.h"
#include "sim/compiler/lowering/program.h"
#include "sim/compiler/tiling/tiler.h"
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

bool same_work(const Task& a, const Task& b) {
  const auto same_streams = [](const std::vector<Stream>& x, const std::vector<Stream>& y) {
    return std::ranges::equal(x, y, {}, &Stream::bytes, &Stream::bytes);
  };
  return a.nest == b.nest && a.cores == b.cores &&
         a.on_vector_unit.has_value() == b.on_vector_unit.has_value() &&
         std::ranges::equal(a.stages.values, b.stages.values, [&](const Stage& x, const Stage& y) {
           return x.work == y.work && same_streams(x.reads, y.reads) &&
                  same_streams(x.writes, y.writes);
         });
}

/// For each task, the first that has the same work.
std::vector<size_t> first_of_kind(const std::vector<Task>& tasks) {
  std::map<std::pair<AxisValues, Bytes>, std::vector<size_t>> buckets;
  std::vector<size_t> first;
  for (const Task& task : tasks) {
    std::vector<size_t>& bucket = buckets[{task.nest ? task.nest->extents() : AxisValues{},
                                           task.stages[Side::Out].streamed_bytes()}];
    const auto found =
        std::ranges::find_if(bucket, [&](size_t other) { return same_work(task, tasks[other]); });
    first.push_back(found == bucket.end() ? bucket.emplace_back(first.size()) : *found);
  }
  return first;
}

void move_to_vector_unit(Task& task) {
  task.nest.reset();
  task.stages = {};
  task.stages[Side::Out] = *task.on_vector_unit;
}

bool is_faster_on_vector_unit(Task task, const ChipConfig& chip) {
  const double on_arrays = best_tilings(task, chip, 1).front().estimated_cycles;
  move_to_vector_unit(task);
  return best_tilings(task, chip, 1).front().estimated_cycles < on_arrays;
}

/// A layer's first task decides for all of its cores.
void choose_units(std::vector<Task>& tasks, const ChipConfig& chip) {
  const std::vector<size_t> first = first_of_kind(tasks);
  std::vector<std::optional<bool>> faster(tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (tasks[i].on_vector_unit) {
      std::optional<bool>& known = faster[first[i - static_cast<size_t>(tasks[i].core)]];
      if (!known) {
        known = is_faster_on_vector_unit(tasks[i], chip);
      }
      if (*known) {
        move_to_vector_unit(tasks[i]);
      }
    }
  }
}

/// A core's task is tried beside copies of itself, which contend for HBM as its fellows will.
Tiling fastest_on_trial(Task task, ChipConfig chip, double share) {
  task.values = {};
  task.runs = 1;
  task.layer = 0;
  chip.hardware.mxu.model = MxuModel::Timed;
  if (!chip.hardware.ideal_memory()) {
    chip.hardware.hbm.model = HbmModel::Transfer;
  }
  // Trials start a row cycle late, lest a tiling win by slipping in just before a refresh.
  chip.hardware.launch += chip.hardware.hbm.timing.ras + chip.hardware.hbm.timing.rp;
  const std::vector<Tiling> candidates =
      best_tilings(task, chip, static_cast<size_t>(std::ceil(kTrials * share * share)));
  const std::vector<Task> copies(static_cast<size_t>(task.cores), task);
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
    const std::vector<Tiling> tilings(copies.size(), tiling);
    Program program(copies, tilings, chip);
    const Cycles cycles = run_chip(chip.hardware, program).front().cycles();
    if (!best_cycles || cycles < *best_cycles) {
      best = &tiling;
      best_cycles = cycles;
    }
  }
  return *best;
}

}  // namespace

std::vector<Tiling> tune(std::vector<Task>& tasks, const ChipConfig& chip) {
  choose_units(tasks, chip);
  const std::vector<size_t> first = first_of_kind(tasks);
  std::vector<Tiling> tilings;
  double total_cycles = 0;
  double total_steps = 0;
  for (size_t i = 0; i < tasks.size(); ++i) {
    tilings.push_back(first[i] == i ? best_tilings(tasks[i], chip, 1).front() : tilings[first[i]]);
    total_cycles += tasks[i].core == 0 ? tilings[i].estimated_cycles : 0;
    total_steps += static_cast<double>(tilings[i].steps) * static_cast<double>(tasks[i].runs);
    if (total_steps > kMaxSteps) {
      throw InputError(fmt::format("layer '{}'", tasks[i].name),
                       fmt::format("the run would take more than the limit of {:.0f} blocks; "
                                   "make the workload smaller or vmem.capacity larger",
                                   kMaxSteps));
    }
  }
  // Refuses now what would overflow the simulated time later.
  static_cast<void>(Clock(chip.hardware.clock)
                        .edge(Cycles(static_cast<int64_t>(std::min(total_cycles, 0x1p62)))));
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (first[i] != i) {
      tilings[i] = tilings[first[i]];
    } else if (const double share = tilings[i].estimated_cycles / total_cycles;
               share >= kTrialShare) {
      tilings[i] = fastest_on_trial(tasks[i], chip, std::min(share, 1.0));
    }
  }
  return tilings;
}

}  // namespace tpusim
