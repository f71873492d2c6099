#pragma once

#include <sysc/communication/sc_signal.h>
#include <sysc/communication/sc_signal_ports.h>
#include <sysc/kernel/sc_module.h>

#include <bit>
#include <cstdint>

#include <vector>
#include "models/array/pe_grid.h"

namespace tpusim {

/// Signals carry bit patterns, because a signal of floats would ignore a write of -0 over +0.
using Word = uint32_t;

inline Word to_word(float value) { return std::bit_cast<Word>(value); }
inline float from_word(Word word) { return std::bit_cast<float>(word); }

/// A PE as a SystemC module. On a rising edge it reads what its neighbours wrote on the previous
/// edge.
class WiredPe : public sc_core::sc_module {
 public:
  WiredPe(const sc_core::sc_module_name& name, const MxuSpec& mxu);

  [[nodiscard]] PeState state() const;

  /// The ports and registers of one operand plane. Sums pass only through the first plane.
  struct Plane {
    sc_core::sc_in<Word> west;
    sc_core::sc_in<Word> north;
    sc_core::sc_out<Word> east;
    sc_core::sc_out<Word> south;
    /// The bus that a column, or a range of its rows, shares. A PE reads the bus to latch an
    /// operand, and drives it to drain a sum.
    sc_core::sc_inout<Word> bus;
    float held = 0;
    float shadow = 0;
  };

  sc_core::sc_in<bool> clock{"clock"};
  sc_core::sc_in<PeControl> control_in{"control_in"};
  sc_core::sc_out<PeControl> control_out{"control_out"};
  /// The control bits that leave the last stage, with the sum.
  sc_core::sc_out<PeControl> control_down{"control_down"};
  std::vector<Plane> planes;

 private:
  SC_HAS_PROCESS(WiredPe);

  struct Stage {
    PeControl control = 0;
    float southbound = 0;
  };

  void on_clock();

  bool sums_stay_;
  SumType accumulator_;
  /// The registers that a value passes on its way south, first to last.
  std::vector<Stage> stages_;
};

}  // namespace tpusim
