// The wires at the edges of one PE grid, which are the same however the grid is simulated.
//
//                north[c]
//                   |
//   control ---> [ PE ] -> [ PE ] ->      Operands and control bits move one PE a cycle, so the
//   west[r] --->    |         |           bits that enter PE (0, 0) reach PE (r, c) after r + c
//                [ PE ] -> [ PE ] ->      cycles. Each column also has a bus, which loads one
//                   |         |           stationary operand, or drains one finished sum, a cycle.
//                south[c]
//
// With `mxu.pipeline` stages, sums and control bits take that many cycles to go down a row.
//
// A column that loads more than one operand a cycle has several buses, each serving a range of its
// rows. The next tile can then enter the upper rows while the previous tile is still reaching the
// lower ones.
#pragma once

#include <cstdint>
#include <vector>

#include "models/array/mxu_spec.h"

namespace tpusim {

/// A set of the bits below.
using PeControl = uint8_t;

inline constexpr PeControl kPeValid = 1;      ///< The operands are a step of a fold, not a bubble
inline constexpr PeControl kPeLast = 2;       ///< The operands are the fold's last step
inline constexpr PeControl kPeLatch = 4;      ///< The shadow register takes an operand from the bus
inline constexpr PeControl kPeSwap = 8;       ///< The operand in the shadow register goes into use
inline constexpr PeControl kPeClear = 16;     ///< The stationary sum starts from zero
inline constexpr PeControl kPeRetire = 32;    ///< The shadow register takes the finished sum
inline constexpr PeControl kPeDrain = 64;     ///< The shadow register drives the bus
inline constexpr PeControl kPeInteger = 128;  ///< The sum's 32 bits are an int32, not an fp32

/// The bits that change what a PE does with its registers.
inline constexpr PeControl kPeSteering = kPeLatch | kPeSwap | kPeClear | kPeRetire | kPeDrain;

/// The control bits that one operand plane of a PE obeys. Under output-stationary the planes add to
/// one shared sum, so only the first plane clears and drains it, and only the last retires it.
constexpr PeControl plane_control(PeControl control, size_t plane, size_t planes) {
  return control & ~((plane > 0 ? kPeClear | kPeDrain : 0) | (plane + 1 < planes ? kPeRetire : 0));
}

/// On each edge, all wires of plane 0 come first, then those of plane 1, and so on.
struct GridInputs {
  explicit GridInputs(const MxuSpec& mxu)
      : west(mxu.planes * mxu.rows), north(mxu.planes * mxu.cols * mxu.buses_per_column()) {}

  PeControl control = 0;
  std::vector<float> west;
  /// The column buses, starting with those of the top rows. Under output-stationary, the operands
  /// that enter the top row.
  std::vector<float> north;
};

struct GridOutputs {
  explicit GridOutputs(const MxuSpec& mxu) : south(mxu.cols), valid(mxu.cols) {}

  /// The bits that the south-east PE saw in this cycle.
  PeControl control = 0;
  /// The sums that leave the bottom row. Under output-stationary, the sums on the column buses.
  std::vector<float> south;
  std::vector<uint8_t> valid;
};

/// The edges of one grid in one cycle.
struct GridCycle {
  const GridInputs* in;
  GridOutputs* out;
};

inline constexpr int64_t kMaxCyclesPerStep = 32;

}  // namespace tpusim
