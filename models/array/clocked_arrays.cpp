#include "models/array/clocked_arrays.h"

#include <utility>

#include <algorithm>
#include <array>
#include "models/kernel/kernel.h"
#include "models/kernel/sim_time.h"

namespace tpusim {

ClockedArrays::ClockedArrays(const sc_core::sc_module_name& name, const MxuSpec& mxu, Clock clock,
                             Finished finished, GridObserver* observer)
    : sc_module(name),
      clock_(clock),
      feeder_(mxu),
      inputs_(observer == nullptr && mxu.model == MxuModel::Clocked ? kMaxCyclesPerStep : 1,
              std::vector(most_arrays(mxu), GridInputs(mxu))),
      outputs_(inputs_.size(), std::vector(most_arrays(mxu), GridOutputs(mxu))),
      accumulators_(mxu),
      finishes_("finishes", clock, std::move(finished)),
      observer_(observer) {
  for (int64_t array = 0; array < most_arrays(mxu); ++array) {
    grids_.push_back(mxu.model == MxuModel::Wired ? make_wired_grid(mxu) : make_simd_grid(mxu));
  }
  SC_METHOD(tick);
  sensitive << mid_cycle_;
  dont_initialize();
}

void ClockedArrays::submit(const MatrixBlock& block, const Feed& feed) {
  const Cycles now = cycle_now(clock_);
  feeder_.enqueue(block, feed, now - stalled_);
  if (blocks_in_flight_++ == 0) {
    await_cycle(std::max(now, cycle_));
  }
}

void ClockedArrays::tick() {
  Kernel::guarded([this] {
    if (deltas_waited_ == 0 && !begin_cycles()) {
      if (observer_ != nullptr) {
        observer_->on_stall(cycle_);
      }
      stalled_ += Cycles(1);
      await_cycle(cycle_ + Cycles(1));
      return;
    }
    if (deltas_waited_++ < grids_.front()->settling_deltas()) {
      mid_cycle_.notify(sc_core::SC_ZERO_TIME);
      return;
    }
    deltas_waited_ = 0;
    end_cycles();
    if (blocks_in_flight_ > 0) {
      await_cycle(cycle_);
    }
  });
}

// The grids' inputs are known up to the earliest start of the next wave, so the grids are stepped
// that far ahead of SystemC's time. Returns false if the arrays stall instead.
bool ClockedArrays::begin_cycles() {
  const Cycles own = cycle_ - stalled_;
  if (const Wave* wave = feeder_.start_wave(own)) {
    accumulators_.expect(*wave);
  }
  if (!feeder_.take_operands(own)) {
    return false;
  }
  cycles_ = std::clamp<int64_t>((feeder_.steady_until() - own).count(), 1, std::ssize(inputs_));
  feeder_.drive(own, std::span(inputs_).first(cycles_));
  std::array<GridCycle, kMaxCyclesPerStep> edges{};
  for (size_t array = 0; array < grids_.size(); ++array) {
    for (int64_t at = 0; at < cycles_; ++at) {
      edges[at] = {&inputs_[at][array], &outputs_[at][array]};
    }
    grids_[array]->step(std::span(edges).first(cycles_));
  }
  return true;
}

void ClockedArrays::end_cycles() {
  const bool are_collected = accumulators_.collect_steady(std::span(outputs_).first(cycles_));
  for (int64_t at = 0; at < cycles_; ++at) {
    if (observer_ != nullptr) {
      observer_->on_cycle({cycle_, inputs_[at], outputs_[at], grids_});
    }
    cycle_ += Cycles(1);
    feeder_.observe(outputs_[at].front().control);
    if (!are_collected && accumulators_.collect(outputs_[at])) {
      finishes_.push(cycle_, feeder_.take_streaming());
      --blocks_in_flight_;
    }
  }
}

/// A cycle is simulated halfway between its clock edges, so that it sees every block submitted on
/// its first edge, in any delta cycle.
void ClockedArrays::await_cycle(Cycles cycle) {
  cycle_ = cycle;
  const Picoseconds edge = clock_.edge(cycle);
  const Picoseconds half((clock_.edge(cycle + Cycles(1)) - edge).count() / 2);
  mid_cycle_.notify(to_sc_time(edge + half - time_now()));
}

}  // namespace tpusim
