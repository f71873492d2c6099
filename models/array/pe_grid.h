#pragma once

#include <memory>

#include "models/array/grid_ports.h"

namespace tpusim {

/// One array of PEs, register by register.
class PeGrid {
 public:
  virtual ~PeGrid() = default;

  /// Runs one cycle.
  virtual void step(const GridInputs& in, GridOutputs& out) = 0;
};

/// A grid whose registers are held as arrays and stepped with the host's widest SIMD.
std::unique_ptr<PeGrid> make_simd_grid(const MxuSpec& mxu);

}  // namespace tpusim
