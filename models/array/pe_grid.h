#pragma once

#include <memory>
#include <string_view>

#include <span>
#include "models/array/grid_ports.h"

namespace tpusim {

/// The registers of a PE at the end of a cycle. Integers are held as their own bits.
struct PeState {
  PeControl control = 0;
  float eastbound = 0;   ///< The operand that is passing through
  float southbound = 0;  ///< The partial sum; or, where sums stay, the other operand
  float held = 0;        ///< The stationary operand or sum
  float shadow = 0;      ///< The next stationary operand, or the last finished sum
};

/// One array of PEs, register by register.
class PeGrid {
 public:
  virtual ~PeGrid() = default;

  /// Steps the grid through `cycles`. The outputs and registers are valid settling_deltas() delta
  /// cycles later. A grid that needs delta cycles accepts only one cycle in each call.
  virtual void step(std::span<const GridCycle> cycles) = 0;

  [[nodiscard]] virtual int settling_deltas() const { return 0; }

  [[nodiscard]] virtual PeState pe(int64_t row, int64_t col) = 0;
};

/// A grid whose registers are held as arrays and stepped with the host's widest SIMD.
std::unique_ptr<PeGrid> make_simd_grid(const MxuSpec& mxu);

/// A grid with one SystemC module for each PE, joined by signals. Call it only during elaboration.
std::unique_ptr<PeGrid> make_wired_grid(const MxuSpec& mxu);

/// The SIMD targets that this host can run, widest first.
std::vector<std::string_view> simd_targets();

/// Makes later grids use the named target, one of simd_targets(), instead of the widest.
void use_simd_target(std::string_view name);

}  // namespace tpusim
