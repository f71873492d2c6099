#include "models/array/feeder.h"

#include <algorithm>

#include "models/numerics/bfloat16.h"

namespace tpusim {
namespace {

/// Each wire runs a cycle behind the one before it, so an edge carries a diagonal of its tile.
void drive_diagonal(const EdgeTile<const float> tile, int64_t diagonal, std::vector<float>& edge) {
  const int64_t end = std::min(tile.wires, diagonal + 1);
  for (int64_t wire = std::max<int64_t>(0, diagonal - tile.length + 1); wire < end; ++wire) {
    edge[wire] = round_to_bfloat16(tile.values.at(diagonal - wire, wire));
  }
}

}  // namespace

Feeder::Feeder(const MxuSpec& mxu)
    : mxu_(mxu),
      sums_stay_(loop_mapping(mxu.dataflow).sums_stay()),
      stream_delay_(sums_stay_ ? 0 : mxu.rows) {}

void Feeder::enqueue(const MatrixBlock& block, Cycles min_period, Cycles arrival) {
  const FoldPlan plan = plan_folds(mxu_, block);
  check_values(mxu_, block, plan);
  queue_.push_back({block, plan, min_period, arrival});
}

const Wave* Feeder::start_wave(Cycles now) {
  if (queue_.empty() || !can_start(queue_.front(), now)) {
    return nullptr;
  }
  QueuedBlock& queued = queue_.front();
  const Wave& wave = entering_.emplace_back(next_wave(queued, now));
  port_free_ = now + std::max(queued.min_period, Cycles(wave.steps));
  buses_free_ = now + until_buses(wave.steps) + Cycles(mxu_.rows);
  ++waves_in_grid_;
  ++queued.next_wave;
  if (wave.closes_block) {
    queue_.pop_front();
  }
  return &wave;
}

void Feeder::drive(Cycles now, std::span<GridInputs> grids) {
  for (GridInputs& grid : grids) {
    std::ranges::fill(grid.west, 0.0F);
    std::ranges::fill(grid.north, 0.0F);
  }
  PeControl control = 0;
  for (const Wave& wave : entering_) {
    const int64_t age = (now - wave.start).count();
    const int64_t step = age - stream_delay_;
    control |= control_bits(wave, step);
    record_streaming(wave, step, now);
    for (size_t array = 0; array < wave.folds.size(); ++array) {
      drive_diagonal(wave.folds[array].west, step, grids[array].west);
      drive_diagonal(wave.folds[array].north, age, grids[array].north);
    }
  }
  for (GridInputs& grid : grids) {
    grid.control = control;
  }
  // By the time a wave's last step has passed the far corner, only its drain bit can be left.
  while (std::ssize(entering_) > waves_in_grid_) {
    entering_.pop_front();
  }
}

void Feeder::observe(PeControl far_corner) {
  if ((far_corner & kPeLast) != 0) {
    --waves_in_grid_;
  }
}

PeriodicInterval Feeder::take_streaming() {
  const PeriodicInterval oldest = streaming_.front();
  streaming_.pop_front();
  return oldest;
}

bool Feeder::can_start(const QueuedBlock& queued, Cycles now) const {
  return now >= queued.arrival && now >= port_free_ &&
         now + until_buses(queued.plan.steps) >= buses_free_ &&
         (mxu_.overlap || waves_in_grid_ == 0);
}

Cycles Feeder::until_buses(int64_t steps) const { return Cycles(sums_stay_ ? steps : 0); }

Wave Feeder::next_wave(const QueuedBlock& queued, Cycles now) const {
  Wave wave{.start = now,
            .steps = queued.plan.steps,
            .accumulate = queued.block.accumulate,
            .opens_block = queued.next_wave == 0,
            .closes_block = queued.next_wave + 1 == queued.plan.waves};
  if (queued.block.values.present()) {
    const int64_t first = queued.next_wave * mxu_.count;
    for (int64_t fold = first; fold < std::min(first + mxu_.count, queued.plan.folds); ++fold) {
      wave.folds.push_back(fold_tiles(mxu_, queued.block, queued.plan, fold));
    }
  }
  return wave;
}

PeControl Feeder::control_bits(const Wave& wave, int64_t step) const {
  const auto when = [](bool condition, PeControl bit) { return condition ? bit : PeControl{0}; };
  const bool last = step == wave.steps - 1;
  const PeControl stream = when(step >= 0 && step < wave.steps, kPeValid) | when(last, kPeLast);
  if (sums_stay_) {
    return stream | when(step == 0 && !wave.accumulate, kPeClear) | when(last, kPeRetire) |
           when(step == wave.steps, kPeDrain);
  }
  return stream | when(step == -stream_delay_, kPeLatch) | when(step == 0, kPeSwap);
}

void Feeder::record_streaming(const Wave& wave, int64_t step, Cycles now) {
  if (step != 0) {
    return;
  }
  if (wave.opens_block) {
    streaming_.push_back({now, Cycles(wave.steps), Cycles(wave.steps), 1});
  } else if (PeriodicInterval& block = streaming_.back(); ++block.count == 2) {
    block.period = now - block.begin;
  }
}

}  // namespace tpusim
