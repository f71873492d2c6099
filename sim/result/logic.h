// The cells that each unit of a core is built from, before they are placed and sized.
#pragma once

#include "sim/config/process.h"

namespace tpusim {

struct Logic {
  /// The area of arithmetic and storage, in mm2.
  double cells_mm2 = 0;
  /// Bits of registers, which are clocked in every cycle.
  double register_bits = 0;
  /// Bits of the inputs of multiplexers and crossbars.
  double switch_bits = 0;

  friend Logic operator+(const Logic& a, const Logic& b) {
    return {a.cells_mm2 + b.cells_mm2, a.register_bits + b.register_bits,
            a.switch_bits + b.switch_bits};
  }
  friend Logic operator*(const Logic& each, double count) {
    return {each.cells_mm2 * count, each.register_bits * count, each.switch_bits * count};
  }
};

/// Counts a chip's logic. The chip must outlive this object.
class LogicCounter {
 public:
  explicit LogicCounter(const ChipConfig& chip);

  /// An area of logic in the chip's process, in mm2.
  [[nodiscard]] double mm2(const AreaCosts::Scaled& area) const;

  /// One array that can skip zeros in `pattern`, with its edges.
  [[nodiscard]] Logic array(Sparsity pattern) const;
  [[nodiscard]] Logic vector_unit() const;
  /// The ports and banks of one core's VMEM, and the crossbar between them.
  [[nodiscard]] Logic vmem_ports() const;
  [[nodiscard]] Logic cmem_ports() const;
  /// The routers of all cores.
  [[nodiscard]] Logic network() const;

 private:
  [[nodiscard]] double adder(SumType type) const;
  [[nodiscard]] double port_bits(PortBandwidth port, double widest_use) const;
  [[nodiscard]] double vmem_word_bits() const;

  const ChipSpec& spec_;
  const AreaCosts& area_;
  Process process_;
  /// What a PE takes in a cycle, for one streamed row.
  double operand_bits_ = 0;
};

}  // namespace tpusim
