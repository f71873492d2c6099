// The compiler's estimate of how long work takes. Reported times never come from here.
//
// A layer is a pipeline of steps. Each loads tiles, multiplies a block and may store sums:
//
//   HBM     | load 0 | load 1 |   | load 2 |   | store 0 |        | store 1 |
//   arrays           |  block 0   |  block 1   |  block 2 | drain |
//           '--------'                                    '-----------------'
//            exposed   each step takes as long as its           exposed
//                      busiest unit
//
// The forecast adds the exposed ends to the middle steps, classed by the tiles that they move.
#pragma once

#include <algorithm>

#include "models/chip/vector_work.h"
#include "models/memory/dram/transfer_model.h"

namespace tpusim {

/// The cycles for which one tile holds HBM, shared on-chip memory and the vector unit.
struct TileLoad {
  double memory = 0;
  double shared = 0;
  double vector = 0;

  friend TileLoad operator+(TileLoad a, TileLoad b) {
    return {a.memory + b.memory, a.shared + b.shared, a.vector + b.vector};
  }
  friend TileLoad operator*(TileLoad a, double n) {
    return {a.memory * n, a.shared * n, a.vector * n};
  }
  [[nodiscard]] double serial() const { return memory + shared + vector; }
  [[nodiscard]] double transfers() const { return std::max(memory, shared); }
};

/// The tile transfers of one of a layer's tensors.
struct TileTraffic {
  /// The cost of the tensor's first tile, and the mean cost of its tiles.
  TileLoad first;
  TileLoad mean;
  /// The total number of tiles moved. At most one moves in each step.
  double count = 0;
};

struct Pipeline {
  double steps = 1;
  double buffers = 2;
  /// The mean cycles for which a step's block occupies the arrays, and the extra cycles of the
  /// block's fill and drain.
  double block = 0;
  double fill = 0;
  /// The cycles from a transfer's issue to its first data.
  double latency = 0;
  /// Blocks, their fill and drain, and vector work run one after another, with no overlap.
  bool serial = false;
  TileTraffic lhs;
  TileTraffic rhs;
  TileTraffic out;
};

/// A lower bound on the cycles of any schedule of the pipeline, for any `fill`. Much cheaper than
/// forecast_cycles().
double least_cycles(const Pipeline& pipeline);

double forecast_cycles(const Pipeline& pipeline);

/// The cycles for which the steps keep HBM busy, and the steps' cycles on an ideal HBM.
struct Demand {
  double memory = 0;
  double core = 0;
};

Demand demand_of(const Pipeline& pipeline);

/// What transfers and vector work cost on a chip, in core cycles.
class CostGuide {
 public:
  /// Gives the costs for one core when `cores` cores share HBM.
  CostGuide(const ChipSpec& chip, int cores);

  [[nodiscard]] int cores() const { return static_cast<int>(cores_); }
  [[nodiscard]] double latency() const;
  /// The cost of a copy between VMEM and the copy's outer memory, unless the outer memory is also
  /// VMEM. With `is_shared`, all cores load the same bytes.
  [[nodiscard]] TileLoad transfer(const Copy& copy, bool is_shared = false) const;
  [[nodiscard]] double loop_cycles() const { return static_cast<double>(chip_.vector.loop_cycles); }
  [[nodiscard]] double vector(const VectorWork& work) const { return vector_cycles(chip_, work); }
  /// The estimated cycles of work that is not yet tiled. Its memory traffic is taken to overlap the
  /// multiplication only in part.
  [[nodiscard]] double untiled(int64_t macs, Bytes traffic) const;

 private:
  /// The cost of a copy that stands for those of all cores.
  [[nodiscard]] TileLoad in_lockstep(Copy copy) const;

  const ChipSpec& chip_;
  TransferModel memory_;
  double cores_;
  double cycles_per_picosecond_;
};

}  // namespace tpusim
