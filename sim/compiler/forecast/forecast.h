// The tiler's guide to how long a tiling would take. Reported times never come from here.
#pragma once

#include "models/memory/dram/transfer_model.h"
#include "sim/compiler/kernels/task.h"

namespace tpusim {

/// The cycles for which one tile holds HBM and the vector unit.
struct TileLoad {
  double memory = 0;
  double vector = 0;

  friend TileLoad operator+(TileLoad a, TileLoad b) {
    return {a.memory + b.memory, a.vector + b.vector};
  }
  friend TileLoad operator*(TileLoad a, double n) { return {a.memory * n, a.vector * n}; }
  [[nodiscard]] double serial() const { return memory + vector; }
};

/// One of a layer's tensors, as the steps see it.
struct TileTraffic {
  /// The first tile, and the mean one.
  TileLoad first;
  TileLoad mean;
  /// Tiles moved in all, at most one a step.
  double count = 0;
};

struct Pipeline {
  double steps = 1;
  double buffers = 2;
  /// The mean time for which a step's block holds the arrays, and its fill and drain beyond that.
  double block = 0;
  double fill = 0;
  /// From a transfer's issue to its first data.
  double latency = 0;
  /// Blocks, their fill and drain, and vector work all take turns.
  bool serial = false;
  PerSide<TileTraffic> traffic;
};

/// No schedule of these steps is faster, whatever `fill` is. Much cheaper than forecast_cycles().
double least_cycles(const Pipeline& pipeline);

double forecast_cycles(const Pipeline& pipeline);

/// What transfers and vector work cost on a chip, in core cycles.
class CostGuide {
 public:
  /// For one of so many cores that share HBM.
  CostGuide(const ChipSpec& chip, int cores);

  [[nodiscard]] double latency() const;
  [[nodiscard]] double transfer(const AccessPattern& pattern) const;
  [[nodiscard]] double loop_cycles() const { return static_cast<double>(chip_.vector.loop_cycles); }
  /// One of `pieces` equal parts of a stage.
  [[nodiscard]] TileLoad stage(const Stage& stage, int64_t pieces) const;

 private:
  const ChipSpec& chip_;
  TransferModel memory_;
  double cores_;
  double cycles_per_picosecond_;
};

}  // namespace tpusim
