#include "models/array/feeder.h"

#include <algorithm>

#include "models/numerics/passes.h"
#include "models/numerics/rounding.h"

namespace tpusim {
namespace {

/// Each wire runs one cycle behind the previous wire, so in any cycle an edge of the grid carries
/// one diagonal of its tile. `operand` returns the value that a wire carries in each of its
/// `cycles`.
template <typename Operand>
void drive_diagonal(int64_t wires, int64_t cycles, int64_t diagonal, std::span<float> edge,
                    Operand operand) {
  const int64_t end = std::min(wires, diagonal + 1);
  for (int64_t wire = std::max<int64_t>(0, diagonal - cycles + 1); wire < end; ++wire) {
    edge[wire] = operand(diagonal - wire, wire);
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

void drive_edge(const OperandEdge& tile, DataType type, int64_t hold, int64_t diagonal,
                std::span<float> edge) {
  const int64_t cycles = tile.length * tile.passes * hold;
  if (type == DataType::BFloat16 && cycles == tile.length && tile.first_pass == 0) {
    // The usual case needs no division and no choice of type.
    tile.prefetch(diagonal);
    drive_diagonal(tile.wires, cycles, diagonal, edge,
                   [values = tile.values](int64_t cycle, int64_t wire) {
                     return round_to_bfloat16(values.at(cycle, wire));
                   });
    return;
  }
  drive_diagonal(tile.wires, cycles, diagonal, edge, [&](int64_t cycle, int64_t wire) {
    return cycle % hold == hold - 1 ? operand_in_step(tile, type, cycle / hold, wire) : 0.0F;
  });
}

/// Drives the column buses. Each bus carries the stationary operand of each of its rows in the
/// cycle in which the latch bit reaches that row.
void drive_buses(const MxuSpec& mxu, const OperandEdge& tile, DataType type, int64_t diagonal,
                 std::span<float> buses) {
  const int64_t rows = mxu.bus_cycles();
  for (int64_t first = 0; first < tile.length; first += rows) {
    OperandEdge part = tile;
    part.values = tile.values.from(first, 0);
    part.length = std::min(rows, tile.length - first);
    drive_edge(part, type, 1, diagonal - first, buses.subspan(first / rows * mxu.cols));
  }
}

}  // namespace

Feeder::Feeder(const MxuSpec& mxu)
    : mxu_(mxu),
      sums_stay_(loop_mapping(mxu.dataflow).sums_stay()),
      stream_delay_(sums_stay_ ? 0 : mxu.bus_cycles()) {}

void Feeder::enqueue(const MatrixBlock& block, Cycles min_period, Cycles arrival) {
  const FoldPlan plan = plan_folds(mxu_, block);
  check_values(mxu_, block, plan);
  const bool picks = block.values.present() && block.skipped.is_sparse();
  queue_.push_back(
      {block, plan, min_period, arrival, picks ? std::make_shared<OperandPlanes>(block) : nullptr});
}

const Wave* Feeder::start_wave(Cycles now) {
  if (queue_.empty() || !can_start(queue_.front(), now)) {
    return nullptr;
  }
  QueuedBlock& queued = queue_.front();
  const Wave& wave = entering_.emplace_back(next_wave(queued, now));
  port_free_ = now + std::max(queued.min_period, Cycles(wave.stream_cycles()));
  buses_free_ = now + until_buses(wave.stream_cycles()) + Cycles(mxu_.bus_cycles());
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
    const int64_t cycle = age - stream_delay_;
    control |= control_bits(wave, cycle);
    if (cycle == 0) {
      integer_ = !is_floating(wave.type);
      record_streaming(wave, now);
    }
    for (size_t plane = 0; plane <= wave.later_planes.size(); ++plane) {
      drive_plane(wave, plane, age, grids);
    }
  }
  for (GridInputs& grid : grids) {
    grid.control = integer_ ? control | kPeInteger : control;
  }
  // Once a wave's last step has passed the south-east PE, only its drain bit can still be in the
  // grid.
  while (std::ssize(entering_) > waves_in_grid_) {
    entering_.pop_front();
  }
}

void Feeder::drive_plane(const Wave& wave, size_t plane, int64_t age,
                         std::span<GridInputs> grids) const {
  const std::vector<FoldTiles>& folds = plane == 0 ? wave.folds : wave.later_planes[plane - 1];
  const auto own = [&](std::span<float> edge) {
    return edge.subspan(plane * edge.size() / mxu_.planes);
  };
  for (size_t array = 0; array < folds.size(); ++array) {
    const FoldTiles& fold = folds[array];
    drive_edge(fold.west, wave.type, wave.hold, age - stream_delay_, own(grids[array].west));
    if (sums_stay_) {
      drive_edge(fold.north, wave.type, wave.hold, age, own(grids[array].north));
    } else {
      drive_buses(mxu_, fold.north, wave.type, age, own(grids[array].north));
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
  return now >= queued.arrival && now >= port_free_ &&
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
