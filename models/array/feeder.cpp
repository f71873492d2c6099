#include "models/array/feeder.h"

#include <algorithm>
#include <boost/container/static_vector.hpp>

#include "models/numerics/passes.h"
#include "models/numerics/rounding.h"

namespace tpusim {
namespace {

/// Each wire runs `delay` cycles behind the previous wire, so in any cycle an edge of the grid
/// carries one diagonal of its tile. `drive` is called with each wire that is within its `cycles`.
template <typename Drive>
void for_each_wire(int64_t wires, int64_t cycles, int64_t diagonal, int64_t delay, Drive drive) {
  const int64_t end = std::min(wires, ceil_div(diagonal + 1, delay));
  for (int64_t wire = ceil_div(diagonal - cycles + 1, delay); wire < end; ++wire) {
    drive(diagonal - wire * delay, wire);
  }
}

float operand_in_step(const OperandEdge& tile, DataType type, int64_t step, int64_t wire) {
  const float value = tile.values.at(step / tile.passes, wire);
  const int64_t pass = tile.first_pass + step % tile.passes;
  if (pass == 0) {
    return round_to(type, value);
  }
  return correction_part(value, tile.is_lhs ? kPasses[pass].lhs : kPasses[pass].rhs);
}

/// The first wire of one edge of a grid, in each of some consecutive cycles.
using EdgeCycles = boost::container::static_vector<float*, kMaxCyclesPerStep>;

/// `diagonal` is that of the first cycle.
void drive_edge(const OperandEdge& tile, DataType type, int64_t hold, int64_t diagonal,
                int64_t delay, const EdgeCycles& edges) {
  const int64_t cycles = tile.length * tile.passes * hold;
  if (type == DataType::BFloat16 && cycles == tile.length && tile.first_pass == 0 && delay == 1) {
    // The usual case needs no division and no choice of type.
    tile.for_each_on_diagonals(diagonal, diagonal + std::ssize(edges),
                               [to = edges.data()](float value, int64_t wire, int64_t cycle) {
                                 to[cycle][wire] = round_to_bfloat16(value);
                               });
    return;
  }
  for (float* edge : edges) {
    for_each_wire(tile.wires, cycles, diagonal++, delay, [&](int64_t cycle, int64_t wire) {
      if (cycle % hold == hold - 1) {
        edge[wire] = operand_in_step(tile, type, cycle / hold, wire);
      }
    });
  }
}

/// Drives the column buses. Each bus carries the stationary operand of each of its rows in the
/// cycle in which the latch bit reaches that row.
void drive_buses(const MxuSpec& mxu, const OperandEdge& tile, DataType type, int64_t diagonal,
                 EdgeCycles buses) {
  const int64_t rows = mxu.rows_per_bus();
  const int64_t delay = mxu.row_delay();
  for (int64_t first = 0; first < tile.length; first += rows) {
    OperandEdge part = tile;
    part.values = tile.values.from(first, 0);
    part.length = std::min(rows, tile.length - first);
    drive_edge(part, type, delay, diagonal - first * delay + delay - 1, 1, buses);
    std::ranges::for_each(buses, [&](float*& bus) { bus += mxu.cols; });
  }
}

}  // namespace

Feeder::Feeder(const MxuSpec& mxu)
    : mxu_(mxu),
      sums_stay_(loop_mapping(mxu.dataflow).sums_stay()),
      stream_delay_(sums_stay_ ? 0 : mxu.bus_cycles()) {}

void Feeder::enqueue(const MatrixBlock& block, const Feed& feed, Cycles arrival) {
  const FoldPlan plan = plan_folds(mxu_, block);
  check_values(mxu_, block, plan);
  const bool picks = block.values.present() && block.skipped.is_sparse();
  queue_.push_back(
      {block, plan, feed, arrival, picks ? std::make_shared<OperandPlanes>(block) : nullptr});
}

const Wave* Feeder::start_wave(Cycles now) {
  if (queue_.empty() || !can_start(queue_.front(), now)) {
    return nullptr;
  }
  QueuedBlock& queued = queue_.front();
  const Wave& wave = entering_.emplace_back(next_wave(queued, now));
  const int64_t feed_cycles = queued.plan.feed_cycles;
  feeding_ = {queued.feed, now + Cycles(feed_cycles), (queued.next_wave + 1) * feed_cycles,
              queued.plan.waves * feed_cycles, wave.opens_block ? Cycles(0) : feeding_.stalled};
  buses_free_ = now + until_buses(wave.stream_cycles()) + Cycles(mxu_.bus_cycles());
  ++waves_in_grid_;
  ++queued.next_wave;
  if (wave.closes_block) {
    queue_.pop_front();
  }
  return &wave;
}

bool Feeder::take_operands(Cycles now) {
  if (now >= feeding_.end) {
    return true;
  }
  const Feed& feed = feeding_.feed;
  const int64_t step = feeding_.steps_to_end - (feeding_.end - now).count();
  if (feed.gate != nullptr ? feed.gate->admit(step)
                           : feeding_.stalled == feed.stalls_within(step + 1, feeding_.steps)) {
    return true;
  }
  feeding_.stalled += Cycles(1);
  return false;
}

PeControl Feeder::drive_control(Cycles now) {
  PeControl control = 0;
  for (const Wave& wave : entering_) {
    const int64_t cycle = (now - wave.start).count() - stream_delay_;
    control |= control_bits(wave, cycle);
    if (cycle == 0) {
      integer_ = !is_floating(wave.type);
      record_streaming(wave, now);
    }
  }
  return integer_ ? control | kPeInteger : control;
}

void Feeder::drive(Cycles first, std::span<std::vector<GridInputs>> cycles) {
  for (Cycles now = first; std::vector<GridInputs> & grids : cycles) {
    const PeControl control = drive_control(now);
    for (GridInputs& grid : grids) {
      grid.control = control;
      std::ranges::fill(grid.west, 0.0F);
      std::ranges::fill(grid.north, 0.0F);
    }
    now += Cycles(1);
  }
  for (const Wave& wave : entering_) {
    for (size_t plane = 0; plane <= wave.later_planes.size(); ++plane) {
      drive_plane(wave, plane, (first - wave.start).count(), cycles);
    }
  }
  // Once a wave's last step has passed the south-east PE, only its drain bit can still be in the
  // grid.
  while (std::ssize(entering_) > waves_in_grid_) {
    entering_.pop_front();
  }
}

void Feeder::drive_plane(const Wave& wave, size_t plane, int64_t age,
                         std::span<std::vector<GridInputs>> cycles) const {
  const std::vector<FoldTiles>& folds = plane == 0 ? wave.folds : wave.later_planes[plane - 1];
  for (size_t array = 0; array < folds.size(); ++array) {
    const auto own = [&](std::vector<float> GridInputs::*side) {
      EdgeCycles edges;
      for (std::vector<GridInputs>& grids : cycles) {
        std::vector<float>& edge = grids[array].*side;
        edges.push_back(&edge[plane * edge.size() / mxu_.planes]);
      }
      return edges;
    };
    const FoldTiles& fold = folds[array];
    drive_edge(fold.west, wave.type, wave.hold, age - stream_delay_, mxu_.row_delay(),
               own(&GridInputs::west));
    if (sums_stay_) {
      drive_edge(fold.north, wave.type, wave.hold, age, 1, own(&GridInputs::north));
    } else {
      drive_buses(mxu_, fold.north, wave.type, age, own(&GridInputs::north));
    }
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
  return now >= queued.arrival && now >= feeding_.end &&
         now + until_buses(queued.plan.stream_cycles()) >= buses_free_ &&
         (mxu_.overlap || waves_in_grid_ == 0);
}

Cycles Feeder::until_buses(int64_t stream_cycles) const {
  return Cycles(sums_stay_ ? stream_cycles : 0);
}

Wave Feeder::next_wave(const QueuedBlock& queued, Cycles now) const {
  Wave wave{.start = now,
            .steps = queued.plan.steps,
            .hold = queued.plan.hold,
            .type = queued.block.type,
            .accumulate = queued.block.accumulate,
            .opens_block = queued.next_wave == 0,
            .closes_block = queued.next_wave + 1 == queued.plan.waves};
  const auto folds_of = [&](const MatrixBlock& block) {
    std::vector<FoldTiles> folds;
    const int64_t first = queued.next_wave * queued.plan.arrays;
    for (int64_t fold = first; fold < std::min(first + queued.plan.arrays, queued.plan.folds);
         ++fold) {
      folds.push_back(fold_tiles(mxu_, block, queued.plan, fold));
    }
    return folds;
  };
  wave.planes = queued.planes;
  if (queued.block.values.present()) {
    wave.folds = folds_of(wave.planes ? wave.planes->plane(0) : queued.block);
  }
  for (int64_t plane = 1; wave.planes && plane < mxu_.planes; ++plane) {
    wave.later_planes.push_back(folds_of(wave.planes->plane(plane)));
  }
  return wave;
}

/// `cycle` counts from the wave's first operands.
PeControl Feeder::control_bits(const Wave& wave, int64_t cycle) const {
  const auto when = [](bool condition, PeControl bit) { return condition ? bit : PeControl{0}; };
  const int64_t end = wave.stream_cycles();
  const bool valid = cycle >= 0 && cycle < end && (cycle + 1) % wave.hold == 0;
  const bool last = cycle == end - 1;
  const PeControl stream = when(valid, kPeValid) | when(last, kPeLast);
  if (sums_stay_) {
    return stream | when(cycle == 0 && !wave.accumulate, kPeClear) | when(last, kPeRetire) |
           when(cycle == end, kPeDrain);
  }
  return stream | when(cycle == -stream_delay_, kPeLatch) | when(cycle == 0, kPeSwap);
}

void Feeder::record_streaming(const Wave& wave, Cycles now) {
  if (wave.opens_block) {
    streaming_.push_back({now, Cycles(wave.stream_cycles()), Cycles(wave.stream_cycles()), 1});
  } else if (PeriodicInterval& block = streaming_.back(); ++block.count == 2) {
    block.period = now - block.begin;
  }
}

}  // namespace tpusim
