#include "sim/engine/fast_forward.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"

namespace tpusim {
namespace {

/// The steps in which a pipeline fills or drains. No window is shorter than this.
constexpr int64_t kPipelineSteps = 4;
/// After this many marks without agreement, sampling starts again with longer windows.
constexpr size_t kMostMarks = 9;
/// A loop is skipped beside a collective only if the two together load HBM less than this.
constexpr double kMostHbmLoadBesideLinks = 0.8;
/// A pause drains the core's pipeline, so it must be long: in steps, and in times that the arrays
/// and the vector unit take to start again.
constexpr int64_t kLeastStepsOfPause = 32;
constexpr double kLeastRestartsInPause = 500;

}  // namespace

FastForward::FastForward(const ir::Program& program, const ir::ProgramCounts& counts,
                         const ChipSpec& chip, const SkipPolicy& policy, const Ledger& ledger)
    : program_(program), counts_(counts), chip_(chip), policy_(policy), ledger_(ledger) {
  for (const ir::Launch& launch : program.launches) {
    round_cycles_ += roofline_of(launch, counts, chip).cycles();
  }
  if (!chip.ideal_memory()) {
    least_window_cycles_ =
        policy.refreshes_in_window * Clock(chip.clock).cycle_at(chip.hbm.timing.refi).real();
  }
}

int FastForward::begin_launch(size_t launch) {
  while (std::ssize(recent_collectives_) > collectives_started_ - ledger_.collectives_ended() &&
         !ledger_.is_under_way(*recent_collectives_.front())) {
    recent_collectives_.pop_front();
  }
  launch_ = launch;
  roofline_ = roofline_of(program_.launches[launch], counts_, chip_);
  may_pause_ = leaves_hbm_to_links();
  return log_.begin_stretch(launch);
}

// The later half of the stretches that the chip has run is set against the half before it.
bool FastForward::is_steady(Sampling& sampling) {
  if (sampling.steady) {
    return true;
  }
  log_.catch_up(ledger_.booked(), ledger_.layer());
  const auto reached = std::ranges::partition_point(
      sampling.marks, [&](size_t mark) { return log_.elapsed(mark).has_value(); });
  const int64_t half = (reached - sampling.marks.begin() - 1) / 2;
  if (half < 1) {
    return false;
  }
  const auto at = [&](int64_t back) { return log_.elapsed(reached[-1 - back]).value().cycles; };
  const double earlier = at(half) - at(2 * half);
  const double later = at(0) - at(half);
  if (std::abs(later - earlier) <= policy_.tolerance * later && 2 * later >= least_window_cycles_) {
    sampling.steady = {reached[-1 - 2 * half], reached[-1], 2 * half * sampling.window};
  }
  return sampling.steady.has_value();
}

int64_t FastForward::first_window(const Iteration& iteration) const {
  const int64_t kernel_steps = counts_.kernels[program_.launches[launch_].calls[0].kernel].steps;
  const double steps =
      std::max({real(kPipelineSteps),
                least_window_cycles_ * real(kernel_steps) / std::max(1.0, roofline_.cycles()),
                policy_.steps_of_whole_run * std::pow(roofline_.cycles() / round_cycles_, 2)});
  return static_cast<int64_t>(std::min(std::ceil(steps / real(iteration.steps)), 0x1p40));
}

void FastForward::collective_started(const Collective& collective) {
  recent_collectives_.push_back(&collective);
  ++collectives_started_;
  may_pause_ = leaves_hbm_to_links();
}

// A loop and a collective do not slow each other while HBM has time to spare for both, on average
// and within each step, which may find every ring reading one chunk and writing another.
bool FastForward::leaves_hbm_to_links() const {
  if (policy_.pauses != SkipPolicy::Pauses::IfHbmHasTime) {
    return policy_.pauses == SkipPolicy::Pauses::Always;
  }
  if (chip_.ideal_memory() || chip_.ideal.links) {
    return chip_.ideal_memory();
  }
  double bytes = 0;
  const double steps = real(counts_.kernels[program_.launches[launch_].calls[0].kernel].steps);
  const double sent_by_link = roofline_.core() / chip_.clock.real() * chip_.link.bandwidth.real();
  for (const Collective* collective : recent_collectives_) {
    double chunk = 0;
    for (const std::vector<RingStep>& ring : collective->rings) {
      for (const RingStep& step : ring) {
        chunk = std::max(chunk, step.bytes.real() / real(step.chunks()));
      }
    }
    bytes = std::max(
        bytes, 2 * real(std::ssize(collective->rings)) * std::max(sent_by_link, chunk * steps));
  }
  return roofline_.memory + bytes / chip_.hbm.bandwidth.real() * chip_.clock.real() <
         kMostHbmLoadBesideLinks * roofline_.core();
}

FastForward::Choice FastForward::skip(const Iteration& iteration, const SkipLog::Sample& sample,
                                      bool links_are_busy) {
  const int64_t edge = ceil_div(kPipelineSteps, iteration.steps);
  Choice choice{std::min(iteration.left_in_series, iteration.left_in_repeat - edge)};
  const double cycles = log_.cycles_of_iteration(sample) * real(choice.skip);
  const double restart = real(chip_.mxu.skew() + 2 + chip_.vector.loop_cycles);
  const bool is_worth_a_pause = choice.skip * iteration.steps >= kLeastStepsOfPause &&
                                cycles >= kLeastRestartsInPause * restart;
  // Strided tiles can keep HBM far busier than their bytes suggest.
  const SkipLog::Elapsed from = log_.elapsed(sample.begin).value();
  const SkipLog::Elapsed to = log_.elapsed(sample.end).value();
  const bool had_time_to_spare =
      policy_.pauses == SkipPolicy::Pauses::Always ||
      to.hbm_busy - from.hbm_busy < kMostHbmLoadBesideLinks * (to.cycles - from.cycles);
  if (iteration.index == 1 || choice.skip <= 0 ||
      (links_are_busy && !(is_worth_a_pause && had_time_to_spare))) {
    return {};
  }
  log_.repeat(sample, choice.skip, launch_);
  has_skipped_ = true;
  if (links_are_busy) {
    const int during = log_.begin_pause(launch_);
    choice.pause = {Cycles(std::llround(std::min(cycles, 0x1p62))), during,
                    log_.begin_stretch(launch_)};
  }
  return choice;
}

FastForward::Choice FastForward::before_iteration(const Iteration& iteration) {
  const bool links_are_busy = ledger_.collectives_ended() < collectives_started_;
  if (iteration.index < ceil_div(kPipelineSteps, iteration.steps) ||
      (links_are_busy && !may_pause_)) {
    return {};
  }
  // Where HBM sets the pace, it matters which banks a launch's own tensors share.
  const bool is_memory_bound = roofline_.memory >= roofline_.core();
  Sampling& sampling = loops_[{iteration.kind, links_are_busy,
                               is_memory_bound ? std::optional(launch_) : std::nullopt}];
  if (is_steady(sampling)) {
    return skip(iteration, sampling.steady.value(), links_are_busy);
  }
  const int64_t alike = std::min(iteration.left_in_series, iteration.left_in_repeat - 1);
  if (!sampling.next_mark && (sampling.marks.empty() || log_.elapsed(sampling.marks.back()))) {
    const int64_t window = sampling.marks.empty()
                               ? first_window(iteration)
                               : sampling.window * (std::ssize(sampling.marks) / 2 + 1);
    if (alike > 2 * window) {
      sampling = {.window = window, .next_mark = iteration.index};
    }
  }
  if (sampling.next_mark != iteration.index) {
    return {};
  }
  sampling.marks.push_back(log_.size());
  const bool goes_on = sampling.marks.size() < kMostMarks && alike > sampling.window;
  sampling.next_mark = goes_on ? std::optional(iteration.index + sampling.window) : std::nullopt;
  return {.stretch = log_.begin_stretch(launch_)};
}

size_t FastForward::before_launch(size_t launch, std::span<const size_t> pending) {
  if (!blocks_) {
    blocks_.emplace(program_, counts_, chip_, policy_, least_window_cycles_, ledger_, log_);
  }
  const size_t next = blocks_->before_launch(launch, pending);
  has_skipped_ |= next != launch;
  return next;
}

int64_t FastForward::before_round(int64_t alike) {
  blocks_.value().begin_round();
  rounds_.marks.push_back(log_.size());
  if (alike <= 0 || !is_steady(rounds_)) {
    return 0;
  }
  log_.repeat(rounds_.steady.value(), alike);
  has_skipped_ = true;
  return alike;
}

std::vector<Activity> FastForward::book(const std::vector<Activity>& stretches) const {
  const std::vector<ActivitySum> sums =
      log_.book({0, log_.size()}, stretches, 0, program_.launches.size());
  std::vector<Activity> layers(program_.layers.size());
  for (size_t at = 0; at < sums.size(); ++at) {
    layers[program_.launches[at].layer].append(sums[at].rounded());
  }
  return layers;
}

}  // namespace tpusim
