#include "sim/compiler/lowering/fast_forward.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// Two stretches agree within this. On ideal memory they must be equal.
constexpr double kTolerance = 0.001;
/// A stretch spans so many refreshes, lest one more or less decide its time.
constexpr double kRefreshesInWindow = 16;
/// A pipeline fills, and drains, within so many steps. No window is shorter either.
constexpr int64_t kPipelineSteps = 4;
/// The least steps in a window of a layer that is the whole run, and so has no others to even out
/// its error. They fall with the square of its share.
constexpr double kStepsOfWholeRun = 2000;
/// Steady blocks also share their time alike among their layers, but for this part of it.
constexpr double kMostUnevenness = 0.1;
/// After so many marks without agreement, the windows grow by as much.
constexpr size_t kMostMarks = 9;

const ExchangeTask* exchange_of(const Layer& layer) {
  return std::get_if<ExchangeTask>(&layer.cores[0].task);
}

}  // namespace

FastForward::FastForward(std::span<const Layer> layers, const ChipConfig& chip,
                         const Ledger& ledger)
    : layers_(layers),
      chip_(chip),
      ledger_(ledger),
      kinds_(first_of_kind(layers)),
      repeats_(find_repeated_blocks(layers, kinds_)) {
  for (const Layer& layer : layers) {
    round_cycles_ += layer.cores[0].tiling.estimated_cycles;
  }
  if (const ChipSpec& hardware = chip.hardware; !hardware.ideal_memory()) {
    least_window_cycles_ =
        kRefreshesInWindow * Clock(hardware.clock).cycle_at(hardware.hbm.timing.refi).real();
  }
}

int FastForward::begin_kernel(size_t layer) {
  layer_ = layer;
  // Where HBM sets the pace, it matters which banks a layer's own tensors share.
  const Tiling& tiling = layers_[layer].cores[0].tiling;
  like_ = tiling.demand.memory < tiling.demand.core ? kinds_[layer] : layer;
  prefetched_ = {};
  for (const Prefetch& prefetch : layers_[layer].cores[0].prefetches) {
    prefetched_ += prefetch.stream.bytes;
  }
  return log_.begin_stretch(layer);
}

// The later half of what the chip has run is set against the half before it.
bool FastForward::is_steady(Search& search) {
  if (search.steady) {
    return true;
  }
  log_.catch_up(ledger_.booked(), ledger_.layer());
  const auto reached = std::ranges::partition_point(
      search.marks, [&](size_t mark) { return log_.elapsed(mark).has_value(); });
  const int64_t half = (reached - search.marks.begin() - 1) / 2;
  if (half < 1) {
    return false;
  }
  const auto at = [&](int64_t back) { return log_.elapsed(reached[-1 - back]).value().cycles; };
  const double earlier = at(half) - at(2 * half);
  const double later = at(0) - at(half);
  const double tolerance = chip_.hardware.ideal_memory() ? 1e-12 : kTolerance;
  if (std::abs(later - earlier) <= tolerance * later && 2 * later >= least_window_cycles_) {
    search.steady = {reached[-1 - 2 * half], reached[-1], 2 * half * search.window};
  }
  return search.steady.has_value();
}

FastForward::Choice FastForward::before_step(const Iteration& iteration, const Tiling& tiling) {
  const int64_t edge = ceil_div(kPipelineSteps, iteration.steps);
  if (iteration.index < edge || ledger_.collectives_ended() < collectives_started_) {
    return {};
  }
  Search& search = loops_[{like_, prefetched_, iteration.loop, iteration.context}];
  if (is_steady(search)) {
    const int64_t skip = iteration.index > 1 ? iteration.alike + 1 - edge : 0;
    if (skip > 0) {
      log_.repeat(search.steady.value(), skip, layer_);
      has_skipped_ = true;
    }
    return {.skip = std::max<int64_t>(skip, 0)};
  }
  if (search.next_mark < 0 && (search.marks.empty() || log_.elapsed(search.marks.back()))) {
    const double steps =
        std::max(least_window_cycles_ * real(tiling.steps) / std::max(1.0, tiling.estimated_cycles),
                 kStepsOfWholeRun * std::pow(tiling.estimated_cycles / round_cycles_, 2));
    const int64_t window =
        search.marks.empty()
            ? std::max(edge, static_cast<int64_t>(std::ceil(steps / real(iteration.steps))))
            : search.window * (std::ssize(search.marks) / 2 + 1);
    if (iteration.alike > 2 * window) {
      search = {.window = window, .next_mark = iteration.index};
    }
  }
  if (iteration.index != search.next_mark) {
    return {};
  }
  search.marks.push_back(log_.size());
  const bool goes_on = search.marks.size() < kMostMarks && iteration.alike > search.window;
  search.next_mark = goes_on ? iteration.index + search.window : -1;
  return {.mark = log_.begin_stretch(layer_)};
}

// Collectives that nothing in the blocks waits for could be piling up, unless the links sometimes
// rest, or they share a channel with some that are waited for.
bool FastForward::links_are_steady(const RepeatedBlocks& blocks,
                                   const SkipLog::Sample& sample) const {
  std::set<int> used;
  std::set<int> awaited;
  for (size_t at = blocks.begin; at < blocks.begin + blocks.period; ++at) {
    if (const ExchangeTask* task = exchange_of(layers_[at])) {
      used.insert(task->collective.channel);
      if (exchange_of(layers_[at + blocks.period])->until_layer ==
          task->until_layer + blocks.period) {
        awaited.insert(task->collective.channel);
      }
    }
  }
  const SkipLog::Elapsed from = log_.elapsed(sample.begin).value();
  const SkipLog::Elapsed to = log_.elapsed(sample.end).value();
  const double busy = to.links_busy - from.links_busy;
  return used.empty() ? busy == 0
                      : used == awaited || busy < (1 - 10 * kTolerance) * (to.cycles - from.cycles);
}

std::optional<RepeatedBlocks> FastForward::before_layer(
    size_t layer, const std::function<std::vector<Pending>()>& pending) {
  for (; next_repeat_ < repeats_.size() && layer >= repeats_[next_repeat_].end; ++next_repeat_) {
    blocks_ = {};
  }
  if (next_repeat_ == repeats_.size() || layer < repeats_[next_repeat_].begin) {
    return std::nullopt;
  }
  const RepeatedBlocks& blocks = repeats_[next_repeat_];
  if ((layer - blocks.begin) % blocks.period == 0) {
    blocks_.marks.push_back(log_.size());
  }
  const size_t skipped = (blocks.end - 1 - layer) / blocks.period * blocks.period;
  // A collective may have started within the layer before it.
  if (skipped == 0 || exchange_of(layers_[layer]) != nullptr || !is_steady(blocks_)) {
    return std::nullopt;
  }
  const SkipLog::Sample sample = std::exchange(blocks_.steady, std::nullopt).value();
  if (std::exchange(judged_until_, sample.end) == sample.end) {
    return std::nullopt;
  }
  const auto first_block =
      static_cast<size_t>(std::ranges::find(blocks_.marks, sample.begin) - blocks_.marks.begin());
  const size_t middle = blocks_.marks[first_block + static_cast<size_t>(sample.iterations) / 2];
  const auto is_from_before = [&](const Pending& one) {
    return one.layer < blocks.begin + blocks.period * first_block &&
           ledger_.is_under_way(*one.collective);
  };
  if (!links_are_steady(blocks, sample) || std::ranges::any_of(pending(), is_from_before) ||
      log_.unevenness(sample, middle, blocks.period, ledger_.booked()) > kMostUnevenness) {
    return std::nullopt;
  }
  const RepeatedBlocks left_out{layer, layer + skipped, blocks.period};
  log_.repeat(sample, left_out);
  has_skipped_ = true;
  return left_out;
}

int64_t FastForward::before_round(int64_t alike) {
  next_repeat_ = 0;
  blocks_ = {};
  rounds_.marks.push_back(log_.size());
  if (alike <= 0 || !is_steady(rounds_)) {
    return 0;
  }
  log_.repeat(rounds_.steady.value(), alike);
  has_skipped_ = true;
  return alike;
}

std::vector<Activity> FastForward::book(const std::vector<Activity>& stretches) const {
  std::vector<Activity> activities = log_.book(stretches, layers_.size());
  std::map<size_t, Accesses> of_kind;
  for (size_t at = 0; at < layers_.size(); ++at) {
    const Layer& layer = layers_[at];
    if (kinds_[at] == at) {
      for (const CoreTask& core : layer.cores) {
        lower(core.task, core.tiling, chip_)->count(of_kind[at]);
      }
    }
    Activity& activity = activities[at];
    activity.accesses.add(of_kind[kinds_[at]], layer.runs);
    for (const Stream& stream : layer.preloads) {
      count_times(activity.accesses, layer.runs, stream.preload());
    }
    activity.vmem_peak_bytes = std::min(activity.vmem_peak_bytes, chip_.hardware.vmem.capacity);
  }
  return activities;
}

}  // namespace tpusim
