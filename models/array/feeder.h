// Starts waves and drives the edges of a core's PE grids. The control bits of a wave of 3 steps on
// 2 rows, as they enter the north-west PE:
//
//   cycle               0       1       2       3       4
//   an operand stays    latch           swap
//                                       valid   valid   valid, last
//   the sums stay       clear           retire  drain
//                       valid   valid   valid, last
//
// At a rate of 1/n, a step takes n cycles. The product is ready in the last of them, so the
// operands reach the multipliers in that cycle, marked valid. The other cycles are bubbles.
//
// All times here are the arrays' own cycles, which stop during a stall.
#pragma once

#include <deque>
#include <span>

#include <algorithm>
#include "models/array/array_model.h"
#include "models/array/fold_tiles.h"
#include "models/array/grid_ports.h"

namespace tpusim {

class Feeder {
 public:
  explicit Feeder(const MxuSpec& mxu);

  void enqueue(const MatrixBlock& block, const Feed& feed, Cycles arrival);

  /// Starts and returns the next wave, or returns null if no wave is queued or it cannot start yet.
  const Wave* start_wave(Cycles now);

  /// Takes the operands of this cycle, or returns false if they have not arrived.
  bool take_operands(Cycles now);

  /// The arrays neither stall nor start a wave before this cycle, whatever blocks arrive.
  [[nodiscard]] Cycles steady_until() const {
    const bool may_stall = feeding_.feed.gate != nullptr || feeding_.feed.stalls > Cycles(0);
    return may_stall ? Cycles(0) : feeding_.end;
  }

  /// Sets the inputs of the cycles from `first` on, which are indexed by cycle and then by grid.
  void drive(Cycles first, std::span<std::vector<GridInputs>> cycles);

  /// Takes the control bits that reached the south-east PE in this cycle.
  void observe(PeControl far_corner);

  /// Removes and returns the cycles in which the oldest block's operands entered the arrays.
  PeriodicInterval take_streaming();

 private:
  struct QueuedBlock {
    MatrixBlock block;
    FoldPlan plan;
    Feed feed;
    Cycles arrival;
    std::shared_ptr<const OperandPlanes> planes;
    int64_t next_wave = 0;
  };

  /// The feed of the latest wave.
  struct Feeding {
    Feed feed;
    /// The cycle after the wave's last feed cycle.
    Cycles end;
    /// The block's feed cycles up to `end`, and in all.
    int64_t steps_to_end = 0;
    int64_t steps = 0;
    /// The block's stalls so far.
    Cycles stalled;
  };

  [[nodiscard]] bool can_start(const QueuedBlock& queued, Cycles now) const;
  [[nodiscard]] Cycles until_buses(int64_t stream_cycles) const;
  [[nodiscard]] Wave next_wave(const QueuedBlock& queued, Cycles now) const;
  [[nodiscard]] PeControl control_bits(const Wave& wave, int64_t cycle) const;
  void drive_plane(const Wave& wave, size_t plane, int64_t age,
                   std::span<std::vector<GridInputs>> cycles) const;
  PeControl drive_control(Cycles now);
  void record_streaming(const Wave& wave, Cycles now);

  MxuSpec mxu_;
  bool sums_stay_;
  /// Cycles from the latch bit to the first streamed operands: one for each row that a bus fills.
  int64_t stream_delay_;
  std::deque<QueuedBlock> queue_;
  std::deque<Wave> entering_;
  std::deque<PeriodicInterval> streaming_;
  Feeding feeding_;
  Cycles buses_free_;
  int64_t waves_in_grid_ = 0;
  /// Whether the last wave was an integer one. The bubbles behind a wave keep its arithmetic mode,
  /// since integer sums may still be waiting in the PEs.
  bool integer_ = false;
};

}  // namespace tpusim
